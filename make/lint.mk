# Formatting and static checks, on every file that git tracks or would track.

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
scripts = $(shell grep -lIE '^\#!.*\b($(1))$$' $(call sources))

C_SOURCES = $(call sources,'*.c' '*.h' '*.cc' '*.cpp')
PYTHON_SOURCES = $(sort $(call sources,'*.py') $(call scripts,python3))
SHELL_SOURCES = $(sort $(call sources,'*.sh') $(call scripts,sh|bash))
# Tests need no annotations. Benchmarks do: CI does not run them, so only mypy sees when they or their calls of the
# harness break.
TYPED_SOURCES = $(filter-out tests/%,$(PYTHON_SOURCES)) $(filter tests/bench/%,$(PYTHON_SOURCES))
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_SOURCES)))

.PHONY: lint lint-layers lint-format lint-tidy lint-python lint-shell format

lint:
	@$(INSTALL_PACKAGES) build lint
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-layers lint-format lint-python lint-shell lint-javascript lint-tidy

lint-layers:
	@make/check-layers

lint-format:
	@clang-format --dry-run --Werror $(C_SOURCES)

lint-python:
	@$(PYTHON) -m flake8 $(PYTHON_SOURCES)
	@MYPYPATH=tests $(PYTHON) -m mypy --strict --allow-untyped-calls --follow-imports=silent --scripts-are-modules \
		--cache-dir=$(BUILD)/mypy --no-error-summary $(TYPED_SOURCES)

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_SOURCES)

# The build comes first because sources include generated headers.
lint-tidy: all
	@$(MAKE) --no-print-directory --silent $(TIDY_STAMPS)

# A stamp a file, so that a second run checks only what changed.
$(BUILD)/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(CPPFLAGS) -fno-caret-diagnostics
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@

JDK_HEADERS := $(firstword $(wildcard /usr/lib/jvm/java-*-openjdk-*/include))
$(BUILD)/tidy/tests/programs/java/shop.ok: CPPFLAGS += -isystem $(JDK_HEADERS) -isystem $(JDK_HEADERS)/linux

# BPF programs turn numbers into pointers by their nature, and the kernel's names are not ours to choose.
$(BUILD)/tidy/bpf/%.ok: bpf/%.c $(wildcard bpf/*.h bpf/*/*.h) .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet --checks=-performance-no-int-to-ptr,-bugprone-reserved-identifier $< -- $(BPF_FLAGS)
	@touch $@

format:
	clang-format -i $(C_SOURCES)
