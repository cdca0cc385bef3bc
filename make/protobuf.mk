# C code for the messages in schema/*.proto.

PROTOBUF_STEMS := $(patsubst %.proto,$(BUILD)/%.pb-c,$(wildcard schema/*.proto))

$(BUILD)/%.pb-c.c $(BUILD)/%.pb-c.h: %.proto
	@mkdir -p $(BUILD)
	protoc-c --c_out=$(BUILD) $<

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/libdaemon.a: $(PROTOBUF_STEMS:=.o)

# Until a first build has recorded who includes the headers, anyone might.
$(DAEMON_OBJECTS): | $(PROTOBUF_STEMS:=.h)
