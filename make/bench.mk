# Benchmarks: each script tests/bench/bench_NAME.py prints a table. BENCH picks some by name.

BENCH ?= $(patsubst tests/bench/bench_%.py,%,$(wildcard tests/bench/bench_*.py))

.PHONY: bench

bench:
	@$(INSTALL_PACKAGES) build test readers runtimes
	@$(MAKE) $(PARALLEL) --silent test-programs
	@for name in $(BENCH); do echo "== $$name"; echo; \
		PERFCONV_BUILD=$(BUILD) $(PYTHON) -B tests/bench/bench_$$name.py || exit; done
