#include "query/explain/names.h"

#include <fnmatch.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "query/app_frames.h"

#define SEVERAL_BUILDS UINT64_MAX

static struct hash_entry *builds_of(struct hash_map *builds, const struct stored_binary *binary)
{
    return hash_map_put(builds, hash_text(binary->name, 0));
}

void names_create(const struct history *history, struct names *ret)
{
    /* By file name: a hash of the build ID, or SEVERAL_BUILDS. */
    CLEANUP(hash_map_free) struct hash_map builds = {0};

    *ret = (struct names){0};
    vector_at(&ret->all, 0)->text = "";
    VECTOR_FOREACH(function, &history->functions)
        if (*function) {
            struct hash_entry *entry = builds_of(&builds, (*function)->binary);
            const char *build_id = (*function)->binary->build_id;
            uint64_t id = hash_text(build_id, 0);

            entry->number = entry->number == 0 || entry->number == id ? id : SEVERAL_BUILDS;
        }
    VECTOR_FOREACH(each, &history->functions) {
        const struct function *function = *each;

        if (!function)
            continue;

        bool is_pooled = !function->named && builds_of(&builds, function->binary)->number == SEVERAL_BUILDS;
        AUTO_FREE char *pooled = is_pooled ? xasprintf("%s+[unnamed]", function->binary->name) : NULL;
        const char *text = pooled ?: function->full_name;
        uint32_t name = string_table_intern(&ret->texts, *text ? text : "[unknown]", NULL);

        *vector_at(&ret->of_function, (size_t)(each - history->functions.items)) = name;
        *vector_at(&ret->all, name) =
            (struct name){function, string_table_text(&ret->texts, name), .role = ROLE_UNKNOWN};
    }
}

void names_free(struct names *names)
{
    vector_free(&names->of_function);
    vector_free(&names->all);
    string_table_free(&names->texts);
}

static enum role find_role(const struct function *function)
{
    static const char *const entries[] = {"main",   "*.main",       "*::main",      "<module>",
                                          "<main>", "{main}",       "\\[main]",     "clone",
                                          "clone3", "start_thread", "\\[truncated]"};

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        if (fnmatch(entries[i], function->name, 0) == 0)
            return ROLE_ENTRY;
    return app_frames_leave_out(function) ? ROLE_SYSTEM : ROLE_APP;
}

enum role names_role(struct names *names, uint32_t name)
{
    struct name *entry = &names->all.items[name];

    if (entry->role == ROLE_UNKNOWN)
        entry->role = entry->function ? find_role(entry->function) : ROLE_ENTRY;
    return entry->role;
}

void names_rename(struct names *names, uint32_t old, uint32_t newer, int64_t time)
{
    names->all.items[old].successor = newer;
    names->all.items[old].changed_at = time;
    names->all.items[newer].is_renamed = true;
}

void names_forget_renaming(struct names *names)
{
    VECTOR_FOREACH(name, &names->all) {
        name->successor = 0;
        name->is_renamed = false;
    }
}

const struct name *names_at(const struct names *names, uint32_t name, int64_t time)
{
    if (!names->all.items[name].is_renamed)
        return &names->all.items[name];
    VECTOR_FOREACH(old, &names->all)
        if (old->successor == name && time < old->changed_at)
            return names_at(names, (uint32_t)(old - names->all.items), time);
    return &names->all.items[name];
}
