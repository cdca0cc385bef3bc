#include "query/analyze/moved_files.h"

#include "base/text.h"

/* Every two paths of one base name are compared. Beyond this many, none of them is paired. */
#define MOST_NAMESAKES 2000

void moved_files_add(struct moved_files *moved, const char *path, enum side side)
{
    vector_at(&moved->files, string_table_intern(&moved->paths, path, NULL))->sides |= 1U << side;
}

static size_t count_common_last_parts(const char *a, const char *b)
{
    size_t i = strlen(a), j = strlen(b), parts = 0;

    for (; i > 0 && j > 0 && a[i - 1] == b[j - 1]; i--, j--)
        parts += a[i - 1] == '/';
    return parts;
}

static bool has_digit(const char *text, size_t length)
{
    return strcspn(text, "0123456789") < length;
}

static bool differ_only_in_versions(const char *a, const char *b)
{
    while (*a && *b) {
        size_t first = strcspn(a, "/"), second = strcspn(b, "/");

        if ((first != second || memcmp(a, b, first) != 0) && !(has_digit(a, first) && has_digit(b, second)))
            return false;
        a += first + (a[first] == '/');
        b += second + (b[second] == '/');
    }
    return !*a && !*b;
}

/* 0 if the two cannot be paired. */
static size_t measure_likeness(const struct moved_files *moved, uint32_t a, uint32_t b)
{
    unsigned first = moved->files.items[a].sides, second = moved->files.items[b].sides;
    const char *one = string_table_text(&moved->paths, a), *other = string_table_text(&moved->paths, b);

    if (first == second || ((first & second) != 0 && !differ_only_in_versions(one, other)))
        return 0;
    return 1 + count_common_last_parts(one, other);
}

static uint32_t follow_twins(struct moved_files *moved, uint32_t id)
{
    while (vector_at(&moved->files, id)->twin != 0)
        id = moved->files.items[id].twin;
    return id;
}

/* Two paths that both sides have stay apart, even if a third is like them both. */
static void join(struct moved_files *moved, uint32_t a, uint32_t b)
{
    struct source_file *files = moved->files.items;

    a = follow_twins(moved, a);
    b = follow_twins(moved, b);
    if (a == b || (files[a].sides == BOTH_SIDES && files[b].sides == BOTH_SIDES))
        return;
    if (files[a].sides == BOTH_SIDES)
        files[b].twin = a;
    else
        files[a].twin = b;
}

static void pair_namesakes(struct moved_files *moved, const uint32_t *ids, size_t count)
{
    struct source_file *files = moved->files.items;

    for (const uint32_t *a = ids; a < ids + count; a++)
        for (const uint32_t *b = ids; b < a; b++) {
            size_t likeness = measure_likeness(moved, *a, *b);

            files[*a].likeness = MAX(files[*a].likeness, likeness);
            files[*b].likeness = MAX(files[*b].likeness, likeness);
        }
    for (const uint32_t *a = ids; a < ids + count; a++)
        for (const uint32_t *b = ids; b < a; b++)
            if (files[*a].likeness > 0 && files[*a].likeness == files[*b].likeness &&
                files[*a].likeness == measure_likeness(moved, *a, *b))
                join(moved, *a, *b);
}

static int compare_base_names(const void *a, const void *b, void *paths)
{
    return strcmp(text_base_name(string_table_text(paths, *(const uint32_t *)a)),
                  text_base_name(string_table_text(paths, *(const uint32_t *)b)));
}

void moved_files_pair(struct moved_files *moved)
{
    CLEANUP(u32_vector_free) u32_vector ids = {0};

    for (uint32_t id = 1; id < moved->files.count; id++)
        vector_push(&ids, id);
    if (ids.count > 1)
        qsort_r(ids.items, ids.count, sizeof(uint32_t), compare_base_names, &moved->paths);
    for (size_t first = 0, end = 0; first < ids.count; first = end) {
        while (end < ids.count && compare_base_names(&ids.items[first], &ids.items[end], &moved->paths) == 0)
            end++;
        if (end - first <= MOST_NAMESAKES)
            pair_namesakes(moved, &ids.items[first], end - first);
    }
}

uint32_t moved_files_identify(struct moved_files *moved, const char *path)
{
    return follow_twins(moved, string_table_intern(&moved->paths, path, NULL));
}

void moved_files_free(struct moved_files *moved)
{
    string_table_free(&moved->paths);
    vector_free(&moved->files);
}
