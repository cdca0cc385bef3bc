VERSION := 0.2.0
BUILD ?= build

# The processor that is built for: as uname has it, and as the folders here do.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
CPU := $(MACHINE:aarch64=arm64)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(filter true,$(CI)),-Werror)
PROJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE -DPERFCONV_VERSION='"$(VERSION)"' -I. -Icommon -Idaemon -I$(BUILD) -pthread

BASE_LIBRARIES := -lxxhash -lm
CLIENT_LIBRARIES := -lelf -levent -levent_pthreads -ljansson -lzstd -lz $(BASE_LIBRARIES)
DAEMON_LIBRARIES := -lbpf -lcap -lseccomp -lprotobuf-c -ldw -liberty -ldeflate -llzma -lsqlite3 -linih -lsystemd \
	$(CLIENT_LIBRARIES)

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
BASE_OBJECTS := $(call objects,$(wildcard common/base/*.c common/protocol/*.c))
CLIENT_OBJECTS := $(call objects,$(wildcard client/*.c common/http/*.c))
DAEMON_OBJECTS := $(call objects,$(filter-out daemon/main.c,$(wildcard common/*/*.c daemon/*.c daemon/*/*.c daemon/*/*/*.c)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

LINK = $(CC) $(CFLAGS) $(LDFLAGS) $(PROGRAM_LDFLAGS) -pthread -Wl,--as-needed -o $@ $^

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/perfconvd $(BUILD)/perfconvctl

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libdaemon.a: $(DAEMON_OBJECTS)
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/perfconvd: $(BUILD)/daemon/main.o $(BUILD)/libdaemon.a
	$(LINK) $(DAEMON_LIBRARIES)

$(BUILD)/perfconvctl: $(CLIENT_OBJECTS) $(BASE_OBJECTS)
	$(LINK) $(CLIENT_LIBRARIES)

$(BUILD)/tests/unit/test_target_memory: private override LDFLAGS += -rdynamic
$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libdaemon.a
	$(LINK) -lcmocka $(DAEMON_LIBRARIES)

# Files that EMBED_TEXT puts into objects.
$(BUILD)/daemon/segment/segment_file.o: $(wildcard schema/segment*.sql)
$(BUILD)/daemon/fleet/clickhouse_writer.o: schema/fleet.sql schema/fleet-ttl.sql
$(BUILD)/daemon/export/sqlite/sqlite.o: schema/export.sql

clean:
	rm -rf $(BUILD)

include make/bench.mk make/bpf.mk make/heap.mk make/protobuf.mk make/web.mk make/test.mk make/fuzz.mk make/fleet.mk make/lint.mk make/install.mk \
	make/releases.mk make/vm.mk make/man.mk make/deb.mk make/kubernetes.mk make/old.mk

-include $(shell find $(BUILD) \( -path $(BUILD)/deb -o -path $(BUILD)/old -o -path $(BUILD)/releases \) -prune -o -type f -name '*.d' -print 2>/dev/null)
