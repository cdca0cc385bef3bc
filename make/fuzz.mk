# libFuzzer targets, which share one instrumented build.

FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS = -O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link

.PHONY: fuzz

fuzz:
	@$(INSTALL_PACKAGES) build fuzz
	@$(MAKE) $(PARALLEL) all
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync $(FUZZ_TARGETS:%=fuzz-run-%) \
		BUILD=$(BUILD)/fuzz PLAIN_BUILD=$(BUILD) CC=clang CFLAGS='$(FUZZ_FLAGS)'

# The rest is for that inner make.

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(call objects,tests/fuzz/harness.c tests/fuzz/store.c) \
		$(BUILD)/client/http.o $(BUILD)/libdaemon.a
	$(LINK) -fsanitize=fuzzer $(DAEMON_LIBRARIES)

$(BUILD)/seeds/%.done: tests/fuzz/seeds.py
	PERFCONV_BUILD=$(PLAIN_BUILD) PYTHONPATH=tests $(PYTHON) -B $< $* $(BUILD)/seeds/$*
	touch $@

fuzz-run-%: $(BUILD)/tests/fuzz/fuzz_% $(BUILD)/seeds/%.done
	FUZZ_SECONDS=$(FUZZ_SECONDS) tests/fuzz/run $(BUILD) $*
