#include "client/code_text.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/json_field.h"
#include "base/text.h"

#define LINES_AROUND 3
#define LONGEST_GAP 20 /* of lines without cost that is shown whole */
#define LONGEST_LINE 1000
#define TAB_WIDTH 8
#define MOST_FILES 100
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Attributes and types can stand between the line of a declaration and the function's name. */
#define LINES_OF_DECLARATION 8

struct listing {
    struct code_file file;
    u32_vector starts; /* of each line, and of one more */
};

static void listing_free(struct listing *listing)
{
    code_file_free(&listing->file);
    vector_free(&listing->starts);
}

static size_t count_lines(const struct listing *listing)
{
    return listing->starts.count - 1;
}

static void find_lines(struct listing *listing)
{
    const struct buffer *text = &listing->file.text;

    vector_push(&listing->starts, 0);
    for (uint32_t i = 0; i < text->size; i++)
        if (text->data[i] == '\n' || i + 1 == text->size)
            vector_push(&listing->starts, i + 1);
}

static json_t *make_text(const struct listing *listing, size_t number)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    const uint8_t *text = listing->file.text.data;
    size_t end = listing->starts.items[number];

    for (size_t i = listing->starts.items[number - 1]; i < end && line.size < LONGEST_LINE; i++)
        if (text[i] == '\t')
            buffer_printf(&line, "%*s", (int)(TAB_WIDTH - line.size % TAB_WIDTH), "");
        else
            buffer_add_byte(&line, text[i] ?: '?');
    while (line.size > 0 && isspace(line.data[line.size - 1]))
        line.size--;
    text_make_printable(buffer_text(&line));
    return json_string(buffer_text(&line));
}

static bool has_words(const struct listing *listing, size_t number)
{
    json_auto_t *text = number <= count_lines(listing) ? make_text(listing, number) : NULL;

    return json_string_length(text) > 0;
}

static size_t number_of(const json_t *object)
{
    return (uint32_t)json_integer_of(object, "line");
}

static json_t *make_idle_line(size_t number)
{
    return json_pack("{s:I, s:i, s:i, s:i, s:i}", "line", (json_int_t)number, "self", 0, "total", 0,
                     "self_samples", 0, "total_samples", 0);
}

static void add_idle_lines(json_t *lines, const struct listing *listing, size_t first, size_t last)
{
    for (size_t number = first; number <= MIN(last, count_lines(listing)); number++)
        json_array_append_new(lines, make_idle_line(number));
}

/* Adds the idle lines that are shown between two lines with cost. from is 0 at the start of the file. */
static void add_gap(json_t *lines, const struct listing *listing, size_t from, size_t to)
{
    if (from > 0 && to - from <= LONGEST_GAP + 1) {
        add_idle_lines(lines, listing, from + 1, to - 1);
        return;
    }
    if (from > 0)
        add_idle_lines(lines, listing, from + 1, from + LINES_AROUND);
    add_idle_lines(lines, listing, MAX(to, LINES_AROUND + 1) - LINES_AROUND, to - 1);
}

static json_t *make_lines(const json_t *file, const struct listing *listing)
{
    json_t *lines = json_array(), *line;
    size_t declaration = number_of(file), last = 0, i;

    json_array_foreach(json_object_get(file, "lines"), i, line)
    {
        size_t number = number_of(line);

        if (last == 0 && declaration > 0 && declaration < number)
            add_idle_lines(lines, listing, last = declaration, declaration);
        if (number > last && (last > 0 || number != declaration))
            add_gap(lines, listing, last, number);
        json_array_append(lines, line);
        last = MAX(last, number);
    }
    for (size_t number = last + 1; last > 0 && number <= last + LINES_AROUND && has_words(listing, number);
         number++)
        add_idle_lines(lines, listing, number, number);
    json_array_foreach(lines, i, line)
    {
        if (number_of(line) > 0 && number_of(line) <= count_lines(listing))
            json_object_set_new(line, "text", make_text(listing, number_of(line)));
    }
    return lines;
}

static bool is_of_kind(const json_t *reply, const char *kind)
{
    return text_equal(json_text_of(reply, "function_kind"), kind);
}

/* The function's name as it must stand in the text, or NULL. Only the plainest are sure to: others may come
 * from a macro or the compiler. */
static const char *find_plain_name(const json_t *reply)
{
    const char *name = json_text_of(reply, "name");

    for (const char *end; !is_of_kind(reply, "native") && (end = strpbrk(name, ".#:>\\"));)
        name = end + 1;
    return !*name || name[strspn(name, NAME_LETTERS)] || (*name == '_' && is_of_kind(reply, "native")) ? NULL
                                                                                                       : name;
}

/* Runtimes do not tell where a function is declared, so this looks upwards from a line that ran. 0 if it
 * fails. */
static size_t find_definition(const struct listing *listing, const char *name, size_t number)
{
    static const char *const keywords[] = {"def ", "def self.", "function ", "class "};

    for (number = MIN(number, count_lines(listing)); number > 0; number--) {
        json_auto_t *line = make_text(listing, number);

        for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
            const char *keyword = strstr(json_string_value(line), keywords[i]);
            const char *rest = keyword ? text_after(keyword + strlen(keywords[i]), name) : NULL;

            if (rest && strspn(rest, NAME_LETTERS) == 0)
                return number;
        }
    }
    return 0;
}

static size_t last_number(const json_t *file)
{
    const json_t *lines = json_object_get(file, "lines");

    return number_of(json_array_get(lines, json_array_size(lines) - 1));
}

/* Whether the function's name is missing from the lines where it was declared. If no such line is known, only
 * Python can tell, since find_definition() never misses a def. */
static bool has_moved(const json_t *reply, const json_t *file, const struct listing *listing)
{
    const char *name = find_plain_name(reply);
    size_t line = number_of(file);

    if (!name || line == 0)
        return name && last_number(file) > 0 && is_of_kind(reply, "python");

    size_t start = listing->starts.items[MAX(line, 2) - 2],
           end = listing->starts.items[MIN(line + LINES_OF_DECLARATION, count_lines(listing))];
    return !memmem(listing->file.text.data + start, end - start, name, strlen(name));
}

static bool is_newer_than_binary(const json_t *reply, const struct listing *listing)
{
    const json_t *binaries = json_object_get(reply, "binaries");
    const char *path = json_string_value(json_array_get(binaries, 0));
    struct stat status;

    return is_of_kind(reply, "native") && json_array_size(binaries) == 1 && path && *path == '/' &&
           stat(path, &status) == 0 && listing->file.modified / SECOND > status.st_mtime;
}

/* Why the text may not be what ran, or NULL. */
static const char *find_doubt(const json_t *reply, const json_t *file, const struct listing *listing)
{
    if (MAX(last_number(file), number_of(file)) > count_lines(listing))
        return "it ends before lines that ran";
    if (has_moved(reply, file, listing))
        return "the function's name is not where it was declared";
    if (json_is_true(json_object_get(reply, "has_wall_clock")) &&
        listing->file.modified > json_time_of(reply, "first", INT64_MAX))
        return "it was modified after the first sample";
    return is_newer_than_binary(reply, listing) ? "it is newer than the binary" : NULL;
}

/* Takes over text. */
static void set_text(json_t *object, const char *key, char *text)
{
    text_make_printable(text);
    json_object_set_new(object, key, json_string(text));
    free(text);
}

/* A JVM class knows only the base name of its file, which by custom is in the folders of its package. */
static char *find_path(const json_t *reply, const json_t *file)
{
    const char *path = json_text_of(file, "path"), *function = json_text_of(reply, "function");
    const char *method = is_of_kind(reply, "jvm") && *path ? strrchr(function, '.') : NULL;
    const char *class = method ? memrchr(function, '.', (size_t)(method - function)) : NULL;
    int package = class ? (int)(class - function) + 1 : 0;
    char *whole = xasprintf("%.*s%s", package, function, path);

    for (int i = 0; i < package; i++)
        whole[i] = whole[i] == '.' ? '/' : whole[i];
    return whole;
}

static void add_file(const json_t *reply, json_t *file, const struct code_folders *folders)
{
    CLEANUP(listing_free) struct listing listing = {0};
    AUTO_FREE char *path = find_path(reply, file);
    struct error error = {"no source file is known for this code; its binary may lack debug information"};

    if (!*path || code_file_read(folders, path, &listing.file, &error) < 0) {
        set_text(file, "warning", xstrdup(error.message));
        return;
    }
    find_lines(&listing);
    if (number_of(file) == 0 && !is_of_kind(reply, "native") && find_plain_name(reply))
        json_object_set_new(
            file, "line",
            json_integer((json_int_t)find_definition(&listing, find_plain_name(reply), last_number(file))));

    const char *doubt = find_doubt(reply, file, &listing);
    if (doubt)
        set_text(file, "warning",
                 xasprintf("%s may have changed since it ran: %s", listing.file.path, doubt));
    set_text(file, "read_from", xstrdup(listing.file.path));
    json_object_set_new(file, "lines", make_lines(file, &listing));
}

void code_text_add(json_t *reply, const struct code_folders *folders)
{
    const json_t *files = json_object_get(reply, "files");

    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *file = json_array_get(files, i);

        json_object_set_new(file, "read_from", json_null());
        json_object_set_new(file, "warning", json_null());
        if (i < MOST_FILES)
            add_file(reply, file, folders);
        else
            set_text(file, "warning", xasprintf("only the %d costliest files are read", MOST_FILES));
    }
}
