#include "ingest/namer.h"

#include "base/intern.h"
#include "base/text.h"
#include "ingest/wanting.h"

/* Each takes up to four requests to the opener. */
#define SEARCHES_IN_A_TURN 16

struct namer {
    struct string_table strings;
    struct key_table functions;
    uint32_t earlier_strings, earlier_functions;
    struct block_codec codec;
    struct block_writer string_rows, function_rows, line_rows;
    struct segment *rows;               /* during namer_add() */
    struct naming_requests provisional; /* named for now, while a debug file is on its way */
    struct wanting wanting;
};

struct namer *namer_create(void)
{
    struct namer *namer = NEW(struct namer);

    namer->functions = KEY_TABLE(4);
    namer->string_rows = BLOCK_WRITER(BLOCK_STRINGS);
    namer->function_rows = BLOCK_WRITER(BLOCK_FUNCTIONS);
    namer->line_rows = BLOCK_WRITER(BLOCK_LINES);
    return namer;
}

struct namer *namer_create_after(const struct dictionary *dictionary)
{
    struct namer *namer = namer_create();

    namer->earlier_strings = (uint32_t)dictionary->strings.count - 1;
    namer->earlier_functions = (uint32_t)dictionary->functions.count - 1;
    namer->string_rows.rows_packed = (int64_t)dictionary->text.size - 1;
    namer->function_rows.rows_packed = namer->earlier_functions;
    namer->line_rows.rows_packed = (int64_t)dictionary->lines.count - 1;
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    naming_requests_free(&namer->provisional);
    wanting_free(&namer->wanting);
    string_table_free(&namer->strings);
    key_table_free(&namer->functions);
    block_codec_free(&namer->codec);
    rows_free(&namer->string_rows.rows);
    rows_free(&namer->function_rows.rows);
    rows_free(&namer->line_rows.rows);
    free(namer);
}

size_t namer_memory(const struct namer *namer)
{
    return namer->strings.arena.size + namer->strings.strings.count * 24 +
           (size_t)namer->functions.count * 40;
}

static uint64_t intern_string(struct namer *namer, const char *text)
{
    size_t length = text ? strnlen(text, SYMBOL_MAX_NAME) : 0;
    bool added;
    uint32_t id = string_table_intern_bytes(&namer->strings, text, length, &added);

    for (size_t i = 0; added && i <= length; i++)
        block_writer_add(&namer->string_rows, &(uint64_t){i < length ? (uint8_t)text[i] : 0}, &namer->codec,
                         &namer->rows->blocks);
    return id > 0 ? namer->earlier_strings + id : 0;
}

static uint64_t intern_function(struct namer *namer, const struct symbol *symbol, size_t level)
{
    const struct symbol_frame *frame = &symbol->frames[level];
    bool is_inlined = level + 1 < symbol->frame_count;
    uint64_t values[MAX_COLUMNS] = {[FUNCTION_KIND] = symbol->kind};
    bool added;

    values[FUNCTION_NAME] = intern_string(namer, frame->name);
    if (frame->name && frame->linkage_name && !text_equal(frame->linkage_name, frame->name))
        values[FUNCTION_LINKAGE_NAME] = intern_string(namer, frame->linkage_name);
    values[FUNCTION_FILE] = intern_string(namer, frame->declared_file);
    values[FUNCTION_LINE] = frame->declared_line;
    if (!is_inlined) {
        values[FUNCTION_START] = symbol->start;
        values[FUNCTION_SIZE] = MIN(symbol->size, UINT32_MAX);
        values[FUNCTION_LOCAL] = symbol->local;
    }

    uint64_t key[] = {values[FUNCTION_NAME] << 32 | values[FUNCTION_LINKAGE_NAME],
                      values[FUNCTION_FILE] << 32 | values[FUNCTION_LINE], values[FUNCTION_START],
                      values[FUNCTION_SIZE] << 32 |
                          (values[FUNCTION_LOCAL] * CODE_KIND_COUNT + symbol->kind)};
    uint32_t id = key_table_intern(&namer->functions, key, &added);
    if (added)
        block_writer_add(&namer->function_rows, values, &namer->codec, &namer->rows->blocks);
    return namer->earlier_functions + id;
}

void namer_add(struct namer *namer, uint32_t location, const struct symbol *symbol, struct segment *rows)
{
    namer->rows = rows;
    for (size_t level = 0; level < symbol->frame_count; level++) {
        const struct symbol_frame *frame = &symbol->frames[level];
        uint64_t function = intern_function(namer, symbol, level);

        block_writer_add(
            &namer->line_rows,
            (uint64_t[]){location, level, function, intern_string(namer, frame->file), frame->line},
            &namer->codec, &namer->rows->blocks);
    }
}

void namer_flush(struct namer *namer, struct segment *rows)
{
    block_writer_flush(&namer->string_rows, &namer->codec, &rows->blocks);
    block_writer_flush(&namer->function_rows, &namer->codec, &rows->blocks);
    block_writer_flush(&namer->line_rows, &namer->codec, &rows->blocks);
}

static int compare_requests(const void *left, const void *right)
{
    const struct naming_request *a = left, *b = right;

    return COMPARE(a->frame.binary->serial, b->frame.binary->serial) ?: COMPARE(a->frame.address, b->frame.address) ?: COMPARE(a->order, b->order);
}

static void keep_provisional(struct namer *namer, const struct naming_request *request, enum problem counted)
{
    naming_requests_add(&namer->provisional, request->location, &request->frame);

    struct naming_request *kept = &namer->provisional.list.items[namer->provisional.list.count - 1];
    kept->replaces = true;
    kept->counted = counted;
}

void namer_name(struct namer *namer, struct symbolizer *symbolizer, struct naming_requests *requests,
                struct segment *rows)
{
    struct symbol symbol;

    /* In this order each binary is opened once, however small the symbolizer's budget. */
    vector_sort(&requests->list, compare_requests);
    VECTOR_FOREACH(request, &requests->list) {
        if (namer_memory(namer) >= 4 * NAMER_MEMORY) {
            segment_count_problem(rows, problem_describe(PROBLEM_NAMING_OVERLOAD)->name, "", 1);
            continue;
        }
        if (!symbolizer_find(symbolizer, &request->frame, &symbol)) {
            keep_provisional(namer, request, request->replaces ? request->counted : symbol.problem);
            if (request->replaces)
                continue;
        } else {
            wanting_note(&namer->wanting, symbolizer, request->location, &request->frame, &symbol);
        }
        if (symbol.problem)
            segment_count_problem(rows, problem_describe(symbol.problem)->name, request->frame.binary->path,
                                  1);
        if (request->counted)
            segment_uncount_problem(rows, problem_describe(request->counted)->name,
                                    request->frame.binary->path);
        if (symbol.frame_count == 0 && (symbol.size > 0 || request->replaces)) {
            symbol.frames[0] = (struct symbol_frame){0};
            symbol.frame_count = 1;
        }
        namer_add(namer, request->location, &symbol, rows);
    }
    namer_flush(namer, rows);
}

bool namer_has_provisional(const struct namer *namer)
{
    return namer->provisional.list.count > 0;
}

void namer_revise(struct namer *namer, struct symbolizer *symbolizer, struct segment *rows)
{
    CLEANUP(naming_requests_free) struct naming_requests requests = namer->provisional;

    namer->provisional = (struct naming_requests){0};
    namer_name(namer, symbolizer, &requests, rows);
}

enum symbol_detail namer_improve(struct namer *namer, struct symbolizer *symbolizer, uint32_t location,
                                 const struct frame *frame, enum symbol_detail before, struct segment *rows)
{
    struct symbol symbol;

    if (namer_memory(namer) >= 4 * NAMER_MEMORY)
        return before;
    symbolizer_find(symbolizer, frame, &symbol);
    if (symbol_detail(&symbol) <= before)
        return before;
    namer_add(namer, location, &symbol, rows);
    return symbol_detail(&symbol);
}

/* gains may be NULL. */
static void search(struct namer *namer, struct symbolizer *symbolizer, struct wanting_binary *wanted,
                   struct segment *rows, struct name_gains *gains)
{
    bool has_news = wanting_search(wanted, symbolizer);

    if (!has_news && !gains)
        return;
    VECTOR_FOREACH(place, &wanted->locations) {
        struct frame frame = {wanted->binary, .address = place->address};
        enum symbol_detail before = place->detail;

        if (has_news)
            place->detail = (uint8_t)namer_improve(namer, symbolizer, place->location, &frame, before, rows);
        if (gains)
            name_gains_count(gains, &frame, before, place->detail);
        if (place->detail > before && place->counted) {
            segment_uncount_problem(rows, problem_describe(place->counted)->name, frame.binary->path);
            place->counted = PROBLEM_NONE;
        }
    }
}

void namer_search_some(struct namer *namer, struct symbolizer *symbolizer, int64_t last_query,
                       struct segment *rows)
{
    const struct wanting_binary *first = NULL;

    wanting_release_files(&namer->wanting);
    for (int turn = 0; turn < SEARCHES_IN_A_TURN; turn++) {
        struct wanting_binary *wanted = wanting_next_due(&namer->wanting, last_query);

        if (!wanted || wanted == first)
            break;
        first = first ?: wanted;
        search(namer, symbolizer, wanted, rows, NULL);
    }
    namer_flush(namer, rows);
}

void namer_search_all(struct namer *namer, struct symbolizer *symbolizer, struct segment *rows,
                      struct name_gains *gains)
{
    VECTOR_FOREACH(wanted, &namer->wanting.binaries) {
        search(namer, symbolizer, wanted, rows, gains);
        wanting_end_search(wanted);
    }
    namer_flush(namer, rows);
}
