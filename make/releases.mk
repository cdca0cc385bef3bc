# The tests that run earlier releases beside today's build. Each is built from git, at the commit that its folder names.

RELEASE_DAEMONS := $(patsubst tests/releases/%/commit,$(BUILD)/releases/%/build/perfconvd,$(wildcard tests/releases/*/commit))

RELEASE_CFLAGS ?= -O1

.PHONY: test-releases

$(BUILD)/releases/%/build/perfconvd: tests/releases/%/commit
	@git cat-file -e $$(cat $<) 2>/dev/null || \
		{ echo "test-releases: needs a git clone whose history has commit $$(cat $<)" >&2; exit 1; }
	@rm -rf $(BUILD)/releases/$*
	@mkdir -p $(BUILD)/releases/$*
	@git archive $$(cat $<) | tar -x -C $(BUILD)/releases/$*
	@$(MAKE) --no-print-directory --silent -C $(BUILD)/releases/$* all build/tests/tools/replay BUILD=build \
		CFLAGS=$(RELEASE_CFLAGS) CI=

test-releases:
	@$(INSTALL_PACKAGES) build test fleet
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/replay $(CLICKHOUSE) $(RELEASE_DAEMONS)
	@$(PYTEST) tests/releases
