# The pages in client/web/ are embedded as they are, so building needs no Node. Only their lint does.

$(BUILD)/daemon/export/flamegraph/flamegraph.o $(BUILD)/client/ui_files.o: $(wildcard client/web/*)

JS_TOOLS = $(BUILD)/javascript
JS_SOURCES = $(call sources,'*.js')
TSC = $(JS_TOOLS)/node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 \
	--moduleDetection force

.PHONY: lint-javascript

# From npm, since Debian 12's eslint cannot parse ES2020.
$(JS_TOOLS)/installed: $(wildcard make/javascript/*)
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error >/dev/null
	@touch $@

lint-javascript: $(JS_TOOLS)/installed
	@$(JS_TOOLS)/node_modules/.bin/eslint --config $(JS_TOOLS)/eslint.config.mjs $(JS_SOURCES)
	@$(TSC) --module es2022 --lib es2022,dom,dom.iterable $(filter-out tests/%,$(JS_SOURCES))
	@$(TSC) --module commonjs --lib es2022 --typeRoots $(JS_TOOLS)/node_modules/@types \
		$(filter tests/%,$(JS_SOURCES))
