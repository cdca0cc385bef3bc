# Benchmarks. BENCH picks some of the parts, tests/bench/bench_NAME.py, by name.

# The release to compare with is built as users build it.
OPTIMIZED_RELEASE = $(BUILD)/releases/optimized/releases/0.1.0/build
BUILD_OPTIMIZED_RELEASE = $(MAKE) $(PARALLEL) --silent BUILD=$(BUILD)/releases/optimized RELEASE_CFLAGS=-O2 \
	$(OPTIMIZED_RELEASE)/perfconvd

# Not empty if any of these parts is to run. Only some are by default, and the first must be one of those.
runs_parts = $(filter $(1),$(or $(BENCH),$(firstword $(1))))

.PHONY: bench

bench:
	@$(INSTALL_PACKAGES) build test $(if $(call runs_parts,jvm stacks),runtimes) \
		$(if $(call runs_parts,week flamegraph),readers)
	@$(MAKE) $(PARALLEL) --silent test-programs
	@$(if $(call runs_parts,runtimes),$(MAKE) --no-print-directory --silent $(CONDA)/profilers)
	@$(if $(call runs_parts,week daemon),$(BUILD_OPTIMIZED_RELEASE))
	@PERFCONV_RELEASE=$(OPTIMIZED_RELEASE) PERFCONV_PROFILERS=$(CONDA)/profilers/bin PERFCONV_BUILD=$(BUILD) \
		$(PYTHON) -B tests/bench/run.py $(BENCH)
