# The preload library. It runs inside other programs, so it has no sanitizers and links only libc; of the
# common files it takes just the decoding of unwind tables and instructions. Its fast paths rely on tail calls.

HEAP_SOURCES := common/base/reader.c $(wildcard client/heap/*.c client/heap/$(CPU)/*.c common/cfi/*.c common/$(CPU)/*.c)
HEAP_FLAGS = $(filter-out -fsanitize% -fno-sanitize% -fno-omit-frame-pointer,$(CFLAGS)) -O2 \
	-foptimize-sibling-calls -fasynchronous-unwind-tables -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-DONLY_OWN_ARCHITECTURE -ffunction-sections $(addprefix -fno-builtin-,malloc calloc realloc free)

all: $(BUILD)/libperfconv-heap.so

$(BUILD)/heap/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(HEAP_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libperfconv-heap.so: $(patsubst %.c,$(BUILD)/heap/%.o,$(HEAP_SOURCES)) client/heap/exports.map
	$(CC) $(HEAP_FLAGS) $(filter-out -fsanitize%,$(LDFLAGS)) -shared -o $@ $(filter %.o,$^) \
		-Wl,--version-script=client/heap/exports.map,--gc-sections,--as-needed,-z,defs,-z,now,-z,nodelete
