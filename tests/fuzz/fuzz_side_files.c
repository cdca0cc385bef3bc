/* The files that come with a request: linker maps, Turbolizer's JSON and GHC's eventlogs. The first byte says
 * which. What its parser accepts also goes through its format, with a few samples. */
#include "base/clock.h"
#include "export/eventlog/ghc_log.h"
#include "export/heatmap/linker_map.h"
#include "export/turbolizer/turbo_json.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/store.h"

#define SAMPLES 8

/* The seeds have their code at 0x1000. */
static void add_samples(struct segment *segment)
{
    static struct block_codec codec;

    for (enum block_kind kind = BLOCK_LOCATIONS; kind < BLOCK_KIND_COUNT; kind++) {
        struct block_writer writer = BLOCK_WRITER(kind);

        for (uint64_t i = 1; kind != BLOCK_LINES && i <= SAMPLES; i++) {
            const uint64_t rows[][MAX_COLUMNS] = {
                [BLOCK_LOCATIONS] = {1, 0x1000 + (i - 1) * (i - 1) * 4},
                [BLOCK_NODES] = {0, i},
                [BLOCK_SAMPLES] = {i * MILLISECOND, 1, 1, 0, i, 1, MILLISECOND},
            };

            block_writer_add(&writer, rows[kind], &codec, &segment->blocks);
        }
        block_writer_flush(&writer, &codec, &segment->blocks);
        rows_free(&writer.rows);
    }
}

static void export_with(const struct format *format, struct reader file, enum address_kind address_kind)
{
    CLEANUP(buffer_free) struct buffer side_file = {0};
    CLEANUP(params_free) param_list params = {0};
    struct segment segment = {0};

    buffer_add(&side_file, file.data, file.size);
    fuzz_segment_begin(&segment, address_kind);
    segment.info.has_wall_clock = file.size % 2 == 1;
    add_samples(&segment);
    fuzz_export(&segment, format, &params, &side_file);
}

void fuzz_one(struct reader input)
{
    CLEANUP(linker_map_free) struct linker_map map = {0};
    CLEANUP(turbo_json_free) struct turbo_json json = {0};
    CLEANUP(ghc_log_free) struct ghc_log log = {0};
    struct error error = {""};
    uint8_t kind = reader_u8(&input);
    struct reader file = reader_slice(&input, reader_left(&input));

    if (file.size == 0)
        return;
    if (kind == 'm' && fuzz_explained(linker_map_parse(file.data, file.size, &map, &error), &error) >= 0)
        export_with(&heatmap_format, file, ADDRESS_VIRTUAL);
    if (kind == 't' && fuzz_explained(turbo_json_parse(file.data, file.size, &json, &error), &error) >= 0)
        export_with(&turbolizer_format, file, ADDRESS_RUN_TIME);
    if (kind == 'e' && fuzz_explained(ghc_log_parse(file.data, file.size, &log, &error), &error) >= 0)
        export_with(&eventlog_format, file, ADDRESS_VIRTUAL);
}
