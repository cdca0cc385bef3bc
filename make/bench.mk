# Benchmarks. BENCH picks some of the parts, tests/bench/bench_NAME.py, by name.

.PHONY: bench

bench:
	@$(INSTALL_PACKAGES) build test $(if $(filter stacks jvm,$(or $(BENCH),jvm)),runtimes) $(if $(filter flamegraph,$(BENCH)),readers)
	@$(MAKE) $(PARALLEL) --silent test-programs
	@$(if $(filter runtimes,$(or $(BENCH),runtimes)),$(MAKE) --no-print-directory --silent $(CONDA)/profilers)
	@PERFCONV_PROFILERS=$(CONDA)/profilers/bin PERFCONV_BUILD=$(BUILD) $(PYTHON) -B tests/bench/run.py $(BENCH)
