/* The text of `perf script`. A first look at its beginning finds out which fields it has; then each line is
 * taken for what it can be. Indentation is a help, but may have been lost. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "import/perf_script/script_sample.h"

#define PREVIEW_SIZE (256 * KIB)
#define LONGEST_LINE MIB
#define NO_BREAK_SPACE "\xc2\xa0"
#define DEFERRED_CHAIN "DEFERRED CALLCHAIN"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct perf_script {
    struct script_sample sample;
    struct script_layout layout;
    char line_break;
    struct buffer plain; /* a line without what pasting added */
    bool has_chains;     /* some samples take several lines */
    bool had_path;       /* the last frame did */

    uint64_t line_number;
    uint64_t strange_lines, first_strange_number;
    char first_strange[100];
};

static void perf_script_free(struct perf_script *script)
{
    script_sample_free(&script->sample);
    buffer_free(&script->plain);
}

/* Terminals add colour codes, and web pages turn spaces into no-break spaces. */
static struct span make_plain(struct span line, struct buffer *plain)
{
    if (!memchr(line.start, '\033', line.size) && !memchr(line.start, NO_BREAK_SPACE[0], line.size))
        return line;
    plain->size = 0;
    buffer_add(plain, line.start, line.size);

    char *text = buffer_text(plain);
    size_t kept = 0;
    for (size_t i = 0; i < line.size; i++) {
        size_t code_end = text_after(text + i, "\033[") ? i + 2 + strspn(text + i + 2, "0123456789;") : 0;

        if (code_end > 0 && (text[code_end] == 'm' || text[code_end] == 'K')) {
            i = code_end;
        } else if (text_after(text + i, NO_BREAK_SPACE)) {
            text[kept++] = ' ';
            i++;
        } else {
            text[kept++] = text[i];
        }
    }
    return (struct span){text, kept};
}

/* Takes a line, with or without a break at its end, and drops trailing blanks. Joined files have a byte order
 * mark on later lines too. */
static struct span take_line(struct perf_script *script, struct reader *bytes, bool *ret_whole)
{
    const char *start = (const char *)bytes->data + bytes->position;
    const char *end = memchr(start, script->line_break, reader_left(bytes));
    struct span line = {start, end ? (size_t)(end - start) : reader_left(bytes)};
    const size_t mark_size = strlen(BYTE_ORDER_MARK);

    *ret_whole = end;
    reader_bytes(bytes, line.size + (end != NULL));
    if (line.size >= mark_size && memcmp(start, BYTE_ORDER_MARK, mark_size) == 0)
        line = (struct span){start + mark_size, line.size - mark_size};
    line = make_plain(line, &script->plain);
    while (line.size > 0 && line.start[line.size - 1] && strchr(" \t\r\x1a", line.start[line.size - 1]))
        line.size--;
    return line;
}

/* From --header: "# hostname : NAME" and "# reference time: DATE = WALL (TOD) = TIME (CLOCK)". */
static void read_comment(struct span line, struct recording *recording)
{
    AUTO_FREE char *text = xstrndup(line.start, line.size);
    const char *host = text_after(text, "# hostname : ");
    const char *wall = text_after(text, "# reference time: ") ? strstr(text, " = ") : NULL;
    const char *own = wall ? strstr(wall + 3, " = ") : NULL;
    int64_t wall_time, own_time;

    if (host)
        text_copy(recording->host, sizeof(recording->host), host);
    if (own && script_parse_time((struct span){wall + 3, strcspn(wall + 3, " ")}, &wall_time) &&
        script_parse_time((struct span){own + 3, strcspn(own + 3, " ")}, &own_time)) {
        recording->has_wall_clock = true;
        recording->wall_offset = wall_time - own_time;
    }
}

/* How the times of samples go from one to the next. */
struct time_steps {
    size_t samples, falls, repeats;
    int64_t first, last, least;
};

static void add_time(struct time_steps *steps, int64_t time)
{
    if (steps->samples++ == 0) {
        steps->first = steps->least = time;
    } else {
        steps->falls += time < steps->last;
        steps->repeats += time == steps->last && time > 0;
    }
    steps->last = time;
    steps->least = MIN(steps->least, time);
}

/* With --deltatime each is the time since the sample before, so they are small and do not rise. Those of
 * --reltime are small but rise, and shuffled ones do not rise but are large. */
static bool are_deltas(const struct time_steps *steps)
{
    if (steps->samples < 3 || steps->least >= SECOND)
        return false;
    return steps->falls * 8 > steps->samples ||
           (steps->first == 0 && (steps->falls + steps->repeats) * 10 >= (steps->samples - 2) * 9);
}

struct preview {
    struct time_steps times;
    size_t lines, paragraphs, indented_frames;
    struct {
        size_t lines, paragraphs; /* that it could be the first line of */
        size_t by_numbers[3];
        size_t bare; /* no more than a word or two, as any text has */
    } anchors[ANCHOR_NONE + 1];
};

static void preview_line(struct preview *preview, struct span line, bool starts_paragraph)
{
    struct script_header header;

    preview->lines++;
    preview->paragraphs += starts_paragraph;
    if (line.start[0] == '\t' && script_parse_frame(line, &header.frame) &&
        !script_parse_header(line, (struct script_layout){ANCHOR_TIME, 1}, &header)) {
        preview->indented_frames++;
        return;
    }
    for (enum anchor anchor = 0; anchor <= ANCHOR_NONE; anchor++) {
        if (!script_parse_header(line, (struct script_layout){anchor, 2}, &header))
            continue;
        if (anchor == ANCHOR_TIME)
            add_time(&preview->times, header.time);
        preview->anchors[anchor].lines++;
        preview->anchors[anchor].paragraphs += starts_paragraph;
        if (anchor < ANCHOR_NONE || starts_paragraph || !preview->indented_frames)
            preview->anchors[anchor].by_numbers[header.numbers]++;
        preview->anchors[anchor].bare +=
            !header.frame.has_address && header.numbers == 0 && !header.has_extras && line.start[0] != ' ';
    }
}

static bool fits(const struct preview *preview, enum anchor anchor)
{
    size_t lines = preview->anchors[anchor].lines, bare = preview->anchors[anchor].bare;

    if (anchor == ANCHOR_TIME)
        return lines > 0;
    if (anchor == ANCHOR_NONE && preview->indented_frames > 0)
        return true;
    if (anchor >= ANCHOR_EVENT && preview->indented_frames == 0 &&
        (preview->anchors[ANCHOR_NONE].lines - preview->anchors[ANCHOR_NONE].bare + lines - bare) * 2 <=
            preview->lines)
        return false;
    return lines * 2 > preview->lines || preview->anchors[anchor].paragraphs * 2 > preview->paragraphs ||
           (lines > 0 && lines * 2 > preview->lines - preview->indented_frames);
}

static bool choose_layout(struct perf_script *script, const struct preview *preview)
{
    script->has_chains = preview->indented_frames > 0 || preview->paragraphs > 1;
    for (enum anchor anchor = 0; anchor <= ANCHOR_NONE; anchor++) {
        const size_t *counts = preview->anchors[anchor].by_numbers;

        if (!fits(preview, anchor))
            continue;

        /* If some lines have fewer numbers, the others' belong to comm. A stray line or two do not count. */
        size_t few = (counts[0] + counts[1] + counts[2]) / 50 + (counts[1] + counts[2] > 1);
        script->layout = (struct script_layout){anchor, counts[0] > few ? 0 : counts[1] > few ? 1 : 2};
        script->sample.recording->has_times = anchor == ANCHOR_TIME;
        return true;
    }
    return false;
}

static int read_preview(struct perf_script *script, struct input *input, struct error *error)
{
    struct preview preview = {0};
    struct reader bytes;
    bool whole, after_blank = true;
    int r = input_peek(input, PREVIEW_SIZE, &bytes, error);

    if (r < 0)
        return r;
    script->line_break = memchr(bytes.data, '\n', bytes.size) ? '\n' : '\r';
    while (reader_left(&bytes) > 0) {
        struct span line = take_line(script, &bytes, &whole);

        if (line.size > 0 && script_is_aside(line)) {
            read_comment(span_trim(line), script->sample.recording);
            continue;
        }
        if (line.size > 0)
            preview_line(&preview, line, after_blank);
        after_blank = line.size == 0;
    }
    if (preview.lines > 0 && !choose_layout(script, &preview))
        return error_set(error, -EBADMSG,
                         "it is neither perf.data, which has PERFILE2 at offset 0, nor the text of `perf "
                         "script`: from line 1 on, nothing looks like samples");
    if (are_deltas(&preview.times)) {
        script->sample.has_deltas = true;
        script->sample.recording->has_wall_clock = false;
        script->sample.recording->wall_offset = 0;
        vector_push(
            &script->sample.recording->warnings,
            xstrdup("its times do not rise, as with `perf script --deltatime`, so they were added up"));
    }
    return 0;
}

static bool take_source(struct perf_script *script, struct span line)
{
    struct span file;
    uint32_t number;
    bool inlined;

    if (script->sample.frames.count == 0 || !script_parse_source(line, &file, &number, &inlined))
        return false;
    script_sample_set_source(&script->sample, file, number, inlined);
    return true;
}

static bool take_frame(struct perf_script *script, struct span line, bool whole)
{
    struct script_frame frame;

    if (!script_parse_frame(line, &frame) || (!whole && script->had_path && !frame.path.start))
        return false;
    if (!script->sample.open && script->layout.anchor == ANCHOR_NONE) /* frames are the only fields */
        script_sample_begin(&script->sample, &(struct script_header){.cpu = CPU_UNKNOWN, .period = 1});
    if (!script->sample.open)
        return false;
    script->had_path = frame.path.start;
    script_sample_add_frame(&script->sample, &frame);
    return true;
}

/* A tab, and an address that ends in column 16. */
static bool is_laid_out_as_frame(struct span line)
{
    const size_t end = 1 + 16;

    if (line.size < end || line.start[0] != '\t' || (line.size > end && line.start[end] != ' '))
        return false;

    struct span address = span_trim((struct span){line.start, end});
    return address.start + address.size == line.start + end && !memchr(address.start, ' ', address.size);
}

/* Without an anchor almost any line could begin a sample, so its place must tell. */
static bool may_begin_sample(const struct perf_script *script, struct span line)
{
    if (script->layout.anchor != ANCHOR_NONE)
        return true;
    if (script->has_chains)
        return !script->sample.open && line.start[0] != '\t';
    return script->sample.frames.count == 0 || line.size < 3 || line.start[2] == ' ' ||
           !script_parse_source(line, &(struct span){0}, &(uint32_t){0}, &(bool){false});
}

/* Returns 1, 0 if it is not understood, or a negative errno value. */
static int take_text(struct perf_script *script, struct span line, bool whole, struct error *error)
{
    struct script_header header;

    if (line.size == 0) {
        if (script->layout.anchor == ANCHOR_NONE)
            script_sample_end(&script->sample);
        return 1;
    }
    if (is_laid_out_as_frame(line) && take_frame(script, line, whole))
        return 1;
    if (script_is_aside(line))
        return 1;
    if (memmem(line.start, line.size, DEFERRED_CHAIN, strlen(DEFERRED_CHAIN))) { /* it is no sample */
        script_sample_end(&script->sample);
        return 0;
    }
    if (!may_begin_sample(script, line) || !script_parse_header(line, script->layout, &header))
        return take_frame(script, line, whole) || take_source(script, line);

    if (!whole && script->had_path && !header.frame.path.start)
        return 0;
    if (script->layout.anchor == ANCHOR_NONE && script->has_chains && header.frame.has_address &&
        !header.comm.start && header.numbers == 0)
        return take_frame(script, line, whole);
    if (header.frame.has_address)
        script->had_path = header.frame.path.start;
    if (!script_sample_begin(&script->sample, &header))
        return error_set(error, -E2BIG, "by line %" PRIu64 " it has more than %d events", script->line_number,
                         RECORDING_MAX_EVENTS);
    return 1;
}

static int read_line(struct perf_script *script, struct span line, bool whole, struct error *error)
{
    script->line_number++;
    if (memchr(line.start, '\0', line.size))
        return error_set(error, -EBADMSG, "line %" PRIu64 " is damaged: it has NUL bytes",
                         script->line_number);

    int r = take_text(script, line, whole, error);
    if (r != 0)
        return MIN(r, 0);
    if (!whole)
        return error_set(error, -EBADMSG, "it is cut off within line %" PRIu64, script->line_number);

    if (script->strange_lines++ == 0) {
        line = span_trim(line);
        script->first_strange_number = script->line_number;
        memcpy(script->first_strange, line.start, MIN(line.size, sizeof(script->first_strange) - 1));
    }
    return 0;
}

static int read_lines(struct perf_script *script, struct input *input, struct error *error)
{
    for (size_t wanted = 1;;) {
        struct reader bytes;
        bool whole;
        int r = input_peek(input, wanted, &bytes, error);

        if (r < 0 || bytes.size == 0)
            return r;

        struct span line = take_line(script, &bytes, &whole);
        if (bytes.position > LONGEST_LINE)
            return error_set(error, -E2BIG, "line %" PRIu64 " is longer than 1 MiB", script->line_number + 1);
        if (!whole && bytes.size >= wanted) {
            wanted = bytes.size + 1;
            continue;
        }
        r = read_line(script, line, whole, error);
        if (r < 0)
            return r;
        input_consume(input, bytes.position);
        wanted = 1;
    }
}

int perf_script_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                     struct error *error)
{
    CLEANUP(perf_script_free) struct perf_script script = {.sample = {.recording = recording, .sink = sink}};
    int r = read_preview(&script, input, error);

    if (r == 0)
        r = read_lines(&script, input, error);
    if (r < 0)
        return r;
    script_sample_end(&script.sample);
    if (script.strange_lines > 0)
        vector_push(&recording->warnings,
                    xasprintf("%" PRIu64 " line%s not understood; the first is line %" PRIu64 ": %s",
                              script.strange_lines, script.strange_lines == 1 ? " was" : "s were",
                              script.first_strange_number, script.first_strange));
    return 0;
}
