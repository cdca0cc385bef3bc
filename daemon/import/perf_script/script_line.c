#include "import/perf_script/script_line.h"

#include "base/clock.h"
#include "import/recording.h"

#define MAX_WORDS 96

/* The columns that perf gives these fields, without the blank before them. */
#define COMM_WIDTH 16
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16

/* Linux allows 15 bytes, but other tools write this format too. */
#define LONGEST_COMM 128

struct word {
    struct span text;
    size_t width; /* with the blanks before it, less the one that separates fields */
};

struct words {
    struct word items[MAX_WORDS];
    size_t count;
};

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static const char *span_end(struct span span)
{
    return span.start + span.size;
}

static struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

struct span span_trim(struct span span)
{
    while (span.size > 0 && is_blank(span.start[0]))
        span = (struct span){span.start + 1, span.size - 1};
    while (span.size > 0 && is_blank(span.start[span.size - 1]))
        span.size--;
    return span;
}

static bool starts_with(struct span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.start, prefix, strlen(prefix)) == 0;
}

static bool ends_with(struct span span, const char *suffix)
{
    return span.size >= strlen(suffix) &&
           memcmp(span_end(span) - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static struct word take_word(struct span *rest, bool first)
{
    const char *start = rest->start, *end = span_end(*rest);

    while (start < end && is_blank(*start))
        start++;

    const char *after = start;
    while (after < end && !is_blank(*after))
        after++;

    struct word word = {span_between(start, after), (size_t)(after - rest->start) - !first};
    *rest = span_between(after, end);
    return word;
}

static void split(struct span line, struct words *ret)
{
    for (ret->count = 0; line.size > 0 && ret->count < MAX_WORDS; ret->count++)
        ret->items[ret->count] = take_word(&line, ret->count == 0);
}

static bool parse_decimal(struct span text, uint64_t maximum, uint64_t *ret)
{
    uint64_t value = 0;

    if (text.size == 0 || text.size > 19)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.start[i] < '0' || text.start[i] > '9')
            return false;
        value = value * 10 + (uint64_t)(text.start[i] - '0');
    }
    if (value <= maximum)
        *ret = value;
    return value <= maximum;
}

static bool parse_hex(struct span text, uint64_t *ret)
{
    uint64_t value = 0;

    if (text.size == 0 || text.size > 16)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)text.start[i] - '0', letter = (unsigned)text.start[i] - 'a';

        if (digit > 9 && letter > 5)
            return false;
        value = value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *ret = value;
    return true;
}

static bool is_hex(struct span text)
{
    return parse_hex(text, &(uint64_t){0});
}

static bool is_number(struct span text)
{
    return span_is(text, "-1") || parse_decimal(text, INT64_MAX, &(uint64_t){0});
}

static bool parse_id(struct span text, uint32_t *ret)
{
    uint64_t value = UINT32_MAX;
    bool good = span_is(text, "-1") || parse_decimal(text, UINT32_MAX, &value);

    if (good)
        *ret = (uint32_t)value;
    return good;
}

bool script_parse_time(struct span text, int64_t *ret)
{
    const char *point = memchr(text.start, '.', text.size);
    uint64_t seconds, fraction;

    if (!point)
        return false;

    struct span digits = span_between(point + 1, span_end(text));
    if (digits.size > 9 || !parse_decimal(digits, SECOND, &fraction) ||
        !parse_decimal(span_between(text.start, point), RECORDING_MAX_TIME / SECOND - 1, &seconds))
        return false;
    for (size_t i = digits.size; i < 9; i++)
        fraction *= 10;
    *ret = (int64_t)seconds * SECOND + (int64_t)fraction;
    return true;
}

static bool parse_time_field(struct span text, int64_t *ret)
{
    return ends_with(text, ":") && script_parse_time((struct span){text.start, text.size - 1}, ret);
}

static bool parse_cpu(struct span text, uint32_t *ret)
{
    return span_is(text, "[-01]") || (text.size >= 5 && starts_with(text, "[") && ends_with(text, "]") &&
                                      parse_id((struct span){text.start + 1, text.size - 2}, ret));
}

static bool parse_pid_and_tid(struct span text, struct script_header *header)
{
    const char *slash = memchr(text.start, '/', text.size);
    uint32_t pid;

    if (!slash || !parse_id(span_between(text.start, slash), &pid) ||
        !parse_id(span_between(slash + 1, span_end(text)), &header->tid))
        return false;
    header->pid = pid;
    return true;
}

static bool is_event(struct span text)
{
    return text.size > 1 && ends_with(text, ":") && !ends_with(text, "::");
}

static bool consists_of(struct span text, const char *characters)
{
    for (size_t i = 0; i < text.size; i++)
        if (!strchr(characters, text.start[i]))
            return false;
    return true;
}

/* The last "(PATH)" after a blank. Both names and paths may have parentheses of their own. */
static struct span find_path(struct span line)
{
    const char *close = memrchr(line.start, ')', line.size);

    for (const char *open = close; open && (open = memrchr(line.start, '(', (size_t)(open - line.start)));) {
        struct span path = span_between(open + 1, close);

        if ((open == line.start || is_blank(open[-1])) &&
            (open[1] == '/' || open[1] == '[' || span_is(path, "inlined") || span_is(path, "unknown") ||
             starts_with(path, "./") || starts_with(path, "bpf_") || ends_with(path, "vmlinux")))
            return path;
    }
    return (struct span){0};
}

/* Cuts +0xOFFSET off the end. */
static bool take_offset(struct span *text, uint64_t *ret)
{
    const char *plus = memrchr(text->start, '+', text->size);
    struct span offset = plus ? span_between(plus, span_end(*text)) : (struct span){0};

    if (!starts_with(offset, "+0x") || !parse_hex((struct span){plus + 3, offset.size - 3}, ret))
        return false;
    text->size -= offset.size;
    return true;
}

bool script_parse_frame(struct span line, struct script_frame *ret)
{
    *ret = (struct script_frame){0};
    if (!parse_hex(take_word(&line, true).text, &ret->address))
        return false;
    ret->has_address = true;
    ret->path = find_path(line);
    if (ret->path.start) {
        line = span_between(line.start, ret->path.start - 1);
        take_offset(&ret->path, &(uint64_t){0}); /* dsoff */
    }
    line = span_trim(line);
    ret->has_offset = take_offset(&line, &ret->offset);
    if (line.size > 0 && !span_is(line, "[unknown]"))
        ret->name = line;
    return true;
}

/* The index of the word that is ip, or the count. It is the last that fills an address's column, as addr and
 * weight come before it. */
static size_t find_address(const struct words *words, size_t from, struct span line)
{
    const char *path = find_path(line).start;

    for (size_t i = words->count; i-- > from;) {
        const struct word *word = &words->items[i];

        if (word->width >= ADDRESS_WIDTH && (!path || word->text.start < path) && is_hex(word->text) &&
            (i > 0 || word->text.size > 3 || path))
            return i;
    }
    return words->count;
}

/* For a line without an anchor, whose columns may be gone. A short hex word, such as dd, may be a comm. */
static size_t find_lone_address(const struct words *words, struct span line)
{
    size_t index = find_address(words, 0, line);
    const struct span first = words->items[0].text;
    bool before_tid = words->count > 1 && is_number(words->items[1].text);

    if (index == 0 && before_tid)
        return words->count;
    if (index == words->count && is_hex(first) && !before_tid && (first.size >= 12 || find_path(line).start))
        return 0;
    return index;
}

static size_t find_anchor(const struct words *words, enum anchor anchor, struct script_header *header)
{
    size_t event = words->count;

    for (size_t i = 0; i < words->count; i++) {
        struct span text = words->items[i].text;

        if ((anchor == ANCHOR_TIME && parse_time_field(text, &header->time)) ||
            (anchor == ANCHOR_CPU && parse_cpu(text, &header->cpu)) ||
            (anchor == ANCHOR_PID_AND_TID && parse_pid_and_tid(text, header)))
            return i;
        if (anchor == ANCHOR_EVENT && is_event(text)) {
            if (i > 0 && is_number(words->items[i - 1].text))
                return i;
            event = MIN(event, i); /* or it is part of a comm */
        }
    }
    return event;
}

static bool is_misc(struct span text)
{
    return text.size <= 3 && consists_of(text, "KUHGgMESp");
}

static bool is_time_of_day(const struct word *words)
{
    return words[0].text.size == strlen("2000-01-01") && words[0].text.start[4] == '-' &&
           consists_of(words[0].text, "0123456789-") && consists_of(words[1].text, "0123456789:.");
}

/* Steps back from the time, or from where it would be, over tod, misc and cpu. */
static size_t parse_before_time(const struct word *words, size_t end, struct script_header *header)
{
    if (end >= 2 && is_time_of_day(&words[end - 2]))
        end -= 2;
    if (end >= 1 && is_misc(words[end - 1].text) &&
        (end == 1 ? words[0].text.size == 1 && words[0].width < COMM_WIDTH
                  : consists_of(words[end - 2].text, "0123456789-/[]")))
        end--;
    if (end >= 1 && parse_cpu(words[end - 1].text, &header->cpu))
        end--;
    return end;
}

/* Without a time, misc and tod stand before the period, if there is one. Returns how many words it took out.
 */
static size_t drop_misc_and_tod(struct word *words, size_t end, struct script_header *header)
{
    size_t period = end > 0 && is_number(words[end - 1].text);
    size_t kept = parse_before_time(words, end - period, header);

    if (period)
        words[kept] = words[end - 1];
    return end - period - kept;
}

/* Reads the first end words: comm, and tid and period as far as they are bare numbers. */
static void parse_thread(const struct word *words, size_t end, struct script_layout layout,
                         struct script_header *header)
{
    size_t most = layout.anchor >= ANCHOR_EVENT ? 2 : layout.anchor == ANCHOR_PID_AND_TID ? 0 : 1;

    if (most == 1 && end > 0 && parse_pid_and_tid(words[end - 1].text, header)) {
        end--;
        most = 0;
    }
    while (header->numbers < MIN(most, layout.numbers) && end > 0 && is_number(words[end - 1].text)) {
        header->numbers++;
        end--;
    }

    if (header->numbers == 2)
        parse_decimal(words[end + 1].text, INT64_MAX, &header->period);
    if (header->numbers == 1 && most == 2 && words[end].width >= PERIOD_WIDTH)
        parse_decimal(words[end].text, INT64_MAX, &header->period);
    else if (header->numbers > 0 && parse_id(words[end].text, &header->tid))
        header->pid = header->tid;
    if (end > 0)
        header->comm = span_between(words[0].text.start, span_end(words[end - 1].text));
}

static bool is_period(const struct words *words, size_t index)
{
    const struct word *word = &words->items[index], *next = index + 1 < words->count ? word + 1 : NULL;

    if (next && is_event(next->text))
        return true;
    return word->width < ADDRESS_WIDTH && (word->width >= PERIOD_WIDTH || (next && is_hex(next->text)));
}

/* Reads period and event, from index on, and returns the index of ip or the count. */
static size_t parse_after_anchor(const struct words *words, size_t index, struct span line,
                                 struct script_header *header)
{
    const struct word *items = words->items;

    if (index < words->count && is_misc(items[index].text) && !is_hex(items[index].text))
        index++;
    if (index + 1 < words->count && is_time_of_day(&items[index]))
        index += 2;
    if (index < words->count && is_period(words, index) &&
        parse_decimal(items[index].text, INT64_MAX, &header->period))
        index++;
    if (index < words->count && is_event(items[index].text)) {
        header->event = (struct span){items[index].text.start, items[index].text.size - 1};
        index++;
    }

    size_t address = find_address(words, index, line);
    if (address == words->count && index < words->count && is_hex(items[index].text) &&
        (index + 1 == words->count || find_path(line).start || items[index].text.size >= 6))
        return index;
    return address;
}

bool script_parse_header(struct span line, struct script_layout layout, struct script_header *ret)
{
    struct words words;
    size_t end, address;

    *ret = (struct script_header){.cpu = CPU_UNKNOWN, .period = 1};
    split(line, &words);
    if (words.count == 0)
        return false;
    if (layout.anchor == ANCHOR_NONE) {
        end = address = find_lone_address(&words, line);
    } else {
        end = find_anchor(&words, layout.anchor, ret);
        if (end == words.count)
            return false;
        address = parse_after_anchor(&words, end + (layout.anchor != ANCHOR_EVENT), line, ret);
    }
    if (layout.anchor == ANCHOR_TIME)
        end = parse_before_time(words.items, end, ret);

    size_t dropped = layout.anchor >= ANCHOR_EVENT ? drop_misc_and_tod(words.items, end, ret) : 0;
    ret->has_extras = dropped > 0;
    end -= dropped;
    parse_thread(words.items, end, layout, ret);
    if (address < words.count)
        script_parse_frame(span_between(words.items[address].text.start, span_end(line)), &ret->frame);
    return ret->comm.size <= (layout.anchor >= ANCHOR_EVENT ? COMM_WIDTH : LONGEST_COMM);
}

bool script_parse_source(struct span line, struct span *ret_file, uint32_t *ret_line, bool *ret_inlined)
{
    uint64_t number;

    *ret_file = (struct span){0};
    *ret_line = 0;
    *ret_inlined = ends_with(line, " (inlined)");
    line = span_trim((struct span){line.start, line.size - (*ret_inlined ? strlen(" (inlined)") : 0)});

    const char *bracket = memrchr(line.start, '[', line.size), *colon = memrchr(line.start, ':', line.size);
    if (bracket && ends_with(line, "]") && is_hex(span_between(bracket + 1, span_end(line) - 1)))
        return true; /* BINARY[ADDRESS] */
    if (!memchr(line.start, ' ', line.size) && memchr(line.start, '+', line.size) && !colon)
        return true; /* SYMBOL+OFFSET */
    if (!colon || !parse_decimal(span_between(colon + 1, span_end(line)), UINT32_MAX, &number))
        return ends_with(line, ":?");
    if (colon > line.start && !starts_with(line, "??")) {
        *ret_file = span_between(line.start, colon);
        *ret_line = (uint32_t)number;
    }
    return true;
}

bool script_is_aside(struct span line)
{
    static const char *const starts[] = {"# ", "#\t", "##", "ABI:", "ilen:", "insn:", "0x", "|"};
    struct span text = span_trim(line);

    if (line.start[0] == '\t')
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (starts_with(text, starts[i]))
            return true;
    return span_is(text, "#") || memmem(text.start, text.size, "PERF_RECORD_", strlen("PERF_RECORD_"));
}
