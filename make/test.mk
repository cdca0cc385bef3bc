# Packages, the demo and tests. Each target installs its packages first and only then builds, in a make of its own,
# which keeps that order under -j.

PYTHON ?= /usr/bin/python3
TESTS ?= tests/unit tests/system
TEST_JOBS ?= 3
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

INSTALL_PACKAGES := make/install-packages
# For $(MAKE): uses every core unless the caller chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
PYTEST = PERFCONV_BUILD=$(BUILD) $(PYTHON) -B -m pytest -n $(TEST_JOBS) $(PYTEST_FLAGS)

.PHONY: deps demo test-programs test test-sanitize test-threads test-readers test-runtimes test-vm

deps:
	@$(INSTALL_PACKAGES)
	@echo "deps: every package is installed"

demo:
	@$(INSTALL_PACKAGES) build demo
	@$(MAKE) $(PARALLEL) --silent all
	@make/demo $(BUILD)

$(BUILD)/tests/tools/symbol_lookup: $(BUILD)/tests/tools/symbol_lookup.o $(BUILD)/libdaemon.a
	$(LINK) $(DAEMON_LIBRARIES)

$(BUILD)/tests/tools/replay: $(call objects,tests/tools/replay.c tests/tools/synthetic_host.c) $(BUILD)/libdaemon.a
	$(LINK) $(DAEMON_LIBRARIES)

test-programs: $(BUILD)/tests/tools/replay
test-programs: all $(BUILD)/tests/tools/symbol_lookup $(UNIT_TESTS)

test:
	@$(INSTALL_PACKAGES) build test
	@$(MAKE) $(PARALLEL) test-programs
	@$(PYTEST) $(TESTS)

# With clang, which also shows that the code is clean under a second compiler.
test-sanitize:
	@$(INSTALL_PACKAGES) sanitize
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize CC=clang CFLAGS='-O1 -g $(SANITIZERS)'

# The tests in which the daemon's threads meet: the loop, the writer, the namer, the keeper, shipping and queries.
# Two are left out: the fifty kills would take half of the time, and a JIT map of millions of lines is read too slowly.
THREAD_TESTS ?= $(patsubst %,tests/unit/test_%.c,reply store) \
	$(patsubst %,tests/system/test_%.py,daemon durability heap_service jit listen pyroscope record retention server ui)

test-threads:
	@$(INSTALL_PACKAGES) sanitize
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize-threads CC=clang CFLAGS='-O1 -g -fsanitize=thread' \
		TESTS='$(THREAD_TESTS) -k "not fifty_kills and not millions_of_lines"'

$(BUILD)/prometheus/promtool:
	make/unpack-prometheus $(@D)

$(BUILD)/perfetto/trace_processor.wasm: make/unpack-perfetto
	$< $(@D)

test-readers:
	@$(INSTALL_PACKAGES) build test readers
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/replay $(BUILD)/prometheus/promtool \
		$(BUILD)/perfetto/trace_processor.wasm
	@$(PYTEST) tests/readers

# Debian 12 has no Python 3.12. It comes from conda-forge if micromamba is there; else its test is skipped, or
# fails under CI=true.
PYTHON312 ?= $(abspath $(BUILD))/python312/bin/python3.12

test-runtimes:
	@$(INSTALL_PACKAGES) build test runtimes
	@[ -x $(PYTHON312) ] || ! command -v micromamba >/dev/null || \
		micromamba create -q -y -p $(abspath $(BUILD))/python312 -c conda-forge python=3.12
	@$(MAKE) $(PARALLEL) all
	@PERFCONV_PYTHON312=$(PYTHON312) $(PYTEST) tests/runtimes

test-vm:
	@[ "$$(id -u)" = 0 ] || { echo "test-vm: needs root, because debootstrap builds the guest's tree" \
		"with chroot and device nodes; run: sudo make test-vm" >&2; exit 1; }
	@$(INSTALL_PACKAGES) build vm
	@$(MAKE) $(PARALLEL) all
	@$(if $(filter 90-package,$(or $(CHECKS),90-package)),$(MAKE) --no-print-directory deb)
	@PERFCONV_BUILD=$(BUILD) tests/vm/run $(CHECKS)
