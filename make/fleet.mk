# The tests and the benchmark that start real ClickHouse servers.

CLICKHOUSE := $(BUILD)/tests/tools/clickhouse-server

.PHONY: test-fleet test-fleet-current bench-fleet

$(CLICKHOUSE):
	make/unpack-clickhouse $(@D)

$(BUILD)/tests/bench/fleet_replay: $(BUILD)/tests/bench/fleet_replay.o $(BUILD)/libdaemon.a
	$(LINK) $(DAEMON_LIBRARIES)

test-fleet:
	@$(INSTALL_PACKAGES) build test fleet
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/replay $(BUILD)/tests/tools/tell_story $(CLICKHOUSE)
	@$(PYTEST) --dist loadfile tests/fleet

$(BUILD)/chdb/libchdb.so: make/unpack-chdb
	$< $(@D)

# The engine has no port of its own, so the tests of servers that fail, refuse or are reached by TLS are left out.
test-fleet-current:
	@$(INSTALL_PACKAGES) build test fleet-current
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/replay $(BUILD)/tests/tools/tell_story $(BUILD)/chdb/libchdb.so
	@PERFCONV_CHDB=$(abspath $(BUILD))/chdb/libchdb.so $(PYTEST) --dist loadfile tests/fleet -m 'not real_server'

bench-fleet:
	@$(INSTALL_PACKAGES) build test fleet
	@$(MAKE) $(PARALLEL) all $(CLICKHOUSE) $(BUILD)/tests/bench/fleet_replay
	@$(BUILD_OPTIMIZED_RELEASE)
	@PERFCONV_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/bench/fleet.py $(OPTIMIZED_RELEASE) $(BENCH_FLAGS)
