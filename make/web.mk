# The pages in web/ are embedded as they are, so building needs no Node. Only their lint does.

$(BUILD)/daemon/export/flamegraph.o $(BUILD)/client/ui_files.o: $(wildcard web/*)
