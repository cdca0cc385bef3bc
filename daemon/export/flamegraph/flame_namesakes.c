#include "export/flamegraph/flame_namesakes.h"

#include "base/text.h"

/* The frames of one name. */
struct namesakes {
    const char *first_file;
    size_t shared_size; /* of the start that all their files have in common, if they differ */
    bool differ;
};

static size_t measure_shared_folders(const char *a, const char *b)
{
    size_t size = 0;

    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '/' && i > 0)
            size = i + 1;
    return size;
}

static void add_file(struct namesakes *group, const char *file)
{
    if (!group->first_file) {
        *group = (struct namesakes){file, SIZE_MAX, false};
    } else if (!text_equal(file, group->first_file)) {
        group->shared_size = MIN(group->shared_size, measure_shared_folders(file, group->first_file));
        group->differ = true;
    }
}

/* The name ends in the file's base name and a closing bracket. */
static uint32_t lengthen_name(struct string_table *strings, const struct flame_frame *frame, size_t skipped)
{
    const char *name = string_table_text(strings, frame->name),
               *file = string_table_text(strings, frame->script);
    int kept = (int)(strlen(name) - strlen(text_base_name(file)) - 1);
    AUTO_FREE char *longer = xasprintf("%.*s%s)", kept, name, file + skipped);

    return string_table_intern(strings, longer, NULL);
}

void flame_rename_namesakes(struct flame_tree *tree)
{
    VECTOR(struct namesakes) groups = {0}; /* by name */

    VECTOR_FOREACH(frame, &tree->frames)
        if (frame->script)
            add_file(vector_at(&groups, frame->name), string_table_text(&tree->strings, frame->script));
    VECTOR_FOREACH(frame, &tree->frames)
        if (frame->script && vector_at(&groups, frame->name)->differ)
            frame->name = lengthen_name(&tree->strings, frame, groups.items[frame->name].shared_size);
    vector_free(&groups);
}
