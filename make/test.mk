# Packages, the demo and tests. Each target installs its packages first and only then builds, in a make of its own,
# which keeps that order under -j.

PYTHON ?= /usr/bin/python3
ALL_TESTS := tests/unit tests/system
TESTS ?= $(ALL_TESTS) -m 'not stress'
TEST_JOBS ?= 3
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

INSTALL_PACKAGES := make/install-packages
# For $(MAKE): uses every core unless the caller chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
PYTEST = PERFCONV_BUILD=$(BUILD) $(PYTHON) -B -m pytest -n $(TEST_JOBS) $(PYTEST_FLAGS)

.PHONY: deps demo test-programs test test-stress test-sanitize test-threads test-readers test-runtimes \
	test-runtimes-quick soak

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

$(BUILD)/tests/tools/tell_story: $(call objects,tests/tools/tell_story.c tests/tools/story.c) $(BUILD)/libdaemon.a
	$(LINK) $(DAEMON_LIBRARIES)

test-programs: $(BUILD)/tests/tools/replay $(BUILD)/tests/tools/tell_story
test-programs: all $(BUILD)/tests/tools/symbol_lookup $(UNIT_TESTS)

test:
	@$(INSTALL_PACKAGES) build test
	@$(MAKE) $(PARALLEL) test-programs
	@$(PYTEST) $(TESTS)

test-stress:
	@$(MAKE) --no-print-directory test TESTS='$(ALL_TESTS) -m stress'

# Those of both targets. With clang, which also shows that the code is clean under a second compiler.
test-sanitize:
	@$(INSTALL_PACKAGES) sanitize
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize CC=clang CFLAGS='-O1 -g $(SANITIZERS)' \
		$(if $(filter file,$(origin TESTS)),TESTS='$(ALL_TESTS)')

# The tests in which the daemon's threads meet: the loop, the writer, the namer, the keeper, shipping and queries.
# Two are left out: the fifty kills would take half of the time, and a JIT map of millions of lines is read too slowly.
THREAD_TESTS ?= $(patsubst %,tests/unit/test_%.c,reply store) \
	$(patsubst %,tests/system/test_%.py,daemon durability heap_service jit kubernetes listen otlp pyroscope record retention server ui)

test-threads:
	@$(INSTALL_PACKAGES) sanitize
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize-threads CC=clang CFLAGS='-O1 -g -fsanitize=thread' \
		TESTS='$(THREAD_TESTS) -k "not fifty_kills and not millions_of_lines"'

SEED ?= $(shell date +%s)
ROUNDS ?= 15
soak:
	@$(INSTALL_PACKAGES) build test
	@$(MAKE) $(PARALLEL) all
	@SOAK_SEED=$(SEED) SOAK_ROUNDS=$(ROUNDS) $(PYTEST) -rP tests/system/test_soak.py

$(BUILD)/prometheus/promtool:
	make/unpack-prometheus $(@D)

$(BUILD)/perfetto/trace_processor.wasm: make/unpack-perfetto
	$< $(@D)

$(BUILD)/firefox-profiler/dist/profiler-cli.js: make/unpack-firefox-profiler
	$< $(BUILD)/firefox-profiler

CONDA ?= $(abspath $(BUILD))/conda
$(CONDA)/opentelemetry: conda_packages = opentelemetry-proto=1.45.1

test-readers:
	@$(INSTALL_PACKAGES) build test readers fleet
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/replay $(BUILD)/tests/tools/tell_story \
		$(BUILD)/prometheus/promtool $(CLICKHOUSE) \
		$(BUILD)/perfetto/trace_processor.wasm $(BUILD)/firefox-profiler/dist/profiler-cli.js $(CONDA)/opentelemetry
	@$(PYTEST) tests/readers

# Interpreters beyond Debian's, and the profilers that judge ours, come from conda-forge. Without micromamba, their
# tests are skipped. A t is a free-threaded Python. conda-forge has no PHP 8.2 to 8.4.
CONDA_INTERPRETERS ?= $(addprefix python-,3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t) \
	$(addprefix ruby-,3.1 3.2 3.3 3.4 4.0) php-8.1 php-8.5
CONDA_JDKS ?= $(addprefix openjdk-,11 21 25)
CONDA_NODES ?= $(addprefix nodejs-,18 22 24 25 26)
CONDA_DOTNET ?= dotnet-sdk-8
conda_packages = $(if $(filter profilers,$(1)),py-spy rbspy austin,$(subst dotnet=,dotnet-,$(subst -,=,$(1:t=))) \
	$(if $(filter %t,$(1)),python-freethreading) $(if $(filter typescript-%,$(1)),--no-deps))

$(CONDA)/%:
	@! command -v micromamba >/dev/null || micromamba create -q -y -p $@ -c conda-forge $(call conda_packages,$*) >/dev/null || \
		{ rm -rf $@; exit 1; }

test-runtimes:
	@$(INSTALL_PACKAGES) build test runtimes
	@$(MAKE) --no-print-directory --silent -j1 $(addprefix $(CONDA)/,profilers typescript-5.9 $(CONDA_INTERPRETERS) \
		$(CONDA_JDKS) $(CONDA_NODES) $(CONDA_DOTNET))
	@$(MAKE) $(PARALLEL) all
	@PERFCONV_PROFILERS=$(CONDA)/profilers/bin PERFCONV_INTERPRETERS='$(addprefix $(CONDA)/,$(CONDA_INTERPRETERS))' \
		PERFCONV_JDKS='$(addprefix $(CONDA)/,$(CONDA_JDKS))' PERFCONV_NODES='$(addprefix $(CONDA)/,$(CONDA_NODES))' \
		PERFCONV_TYPESCRIPT=$(CONDA)/typescript-5.9 PERFCONV_DOTNET=$(CONDA)/$(CONDA_DOTNET) \
		$(PYTEST) tests/runtimes tests/system/test_interpreters.py $(if $(CONDA_NODES),tests/system/test_node.py) \
		$(if $(CONDA_JDKS),,-k 'not virtual_threads') $(if $(CONDA_DOTNET),,--ignore tests/runtimes/test_dotnet.py)

test-runtimes-quick:
	@$(MAKE) --no-print-directory test-runtimes CONDA_INTERPRETERS=python-3.12 CONDA_JDKS= CONDA_NODES= CONDA_DOTNET=
