#include "query/app_frames.h"

#include <fnmatch.h>

#include "base/text.h"
#include "query/function_name.h"

/* The lists below are globs, and end with NULL. docs/commands.md sums them up. */

/* By base name. */
static const char *const system_binaries[] = {
    /* glibc and musl */
    "\\[vdso]", "\\[vsyscall]", "libc.so*", "libc-[0-9]*", "libc.musl*", "ld-linux*", "ld-musl*", "ld-[0-9]*",
    "libpthread[.-]*", "libm.so*", "libm-[0-9]*", "libdl[.-]*", "librt[.-]*", "libresolv[.-]*", "libnss_*",
    /* C++, OpenMP and Rust */
    "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libgcc_s[.-]*", "libgomp[.-]*", "libomp.so*",
    "libstd-*.so",
    /* interpreters and virtual machines */
    "python", "python[23]", "python[23].[0-9]*", "libpython[23]*", "ruby", "ruby[0-9]*", "libruby*", "php",
    "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*", "perl", "perl5*", "libperl.so*", "node", "nodejs",
    "libnode.so*", "libuv.so*", "java", "libjvm.so", "libjava.so", "libjli.so", "libnio.so", "libnet.so",
    "\\[jvm-stubs]", NULL};

/* By path: the native modules that come with an interpreter. */
static const char *const system_modules[] = {"*/lib-dynload/*", "*/lib/ruby/[0-9]*", "*-gnu/ruby/[0-9]*",
                                             NULL};

/* What compilers and linkers put into the application's own binary. */
static const char *const native_names[] = {"_start", "__libc_*", "*@plt", "std::*", "__gnu_cxx::*",
                                           "__gthread_*",
                                           /* Go */
                                           "runtime.*", "runtime/*", "internal/*", "sync.[(A-Z]*",
                                           "sync.runtime_*", "sync/*", "syscall.*", "time.Sleep", NULL};
static const char *const native_files[] = {"*/include/c++/*", "/usr/include/*bits/*", "/rustc/*/library/*",
                                           NULL};

/* The standard library of each kind of code, by the names of its functions and by their files. */
static const struct library {
    const char *const *names, *const *files;
} libraries[CODE_KIND_COUNT] = {
    [CODE_NATIVE] = {native_names, native_files},
    [CODE_PYTHON] = {.files = (const char *const[]){"<frozen *", "*/lib/python[23].*", "*/lib64/python[23].*",
                                                    NULL}},
    [CODE_RUBY] = {.files = (const char *const[]){"<internal:*", "*/lib/ruby/[0-9]*", NULL}},
    [CODE_JVM] = {.names = (const char *const[]){"java.*", "jdk.*", "sun.*", NULL}},
    [CODE_JS] = {.files = (const char *const[]){"node:*", NULL}},
};

/* Python installs other people's packages below its own library. */
static const char *const package_files[] = {"*/site-packages/*", "*/dist-packages/*", NULL};

enum owner {
    OWNER_UNKNOWN, /* not looked at yet */
    OWNER_SYSTEM,
    OWNER_APP,
    OWNER_NOBODY, /* the mark of a truncated stack */
};

typedef VECTOR(uint8_t) owner_vector;

static bool is_listed(const char *const *globs, const char *text)
{
    for (; globs && *globs; globs++)
        if (fnmatch(*globs, text, 0) == 0)
            return true;
    return false;
}

static enum owner owner_of_binary(const char *path, bool kernel)
{
    if (text_equal(path, "[truncated]"))
        return OWNER_NOBODY;
    return kernel || is_listed(system_binaries, text_base_name(path)) || is_listed(system_modules, path)
               ? OWNER_SYSTEM
               : OWNER_APP;
}

/* Whatever binary it is in. */
static enum owner owner_of_function(enum code_kind kind, const char *name, const char *file)
{
    const struct library *library = &libraries[kind];
    bool is_php_builtin = kind == CODE_PHP && !*file && *name != '[';
    CLEANUP(buffer_free) struct buffer short_name = {0};

    if (kind == CODE_NATIVE) { /* a template's name begins with the type that it returns */
        function_name_shorten(&short_name, name);
        name = buffer_text(&short_name);
    }
    return is_php_builtin || is_listed(library->names, name) ||
                   (is_listed(library->files, file) && !is_listed(package_files, file))
               ? OWNER_SYSTEM
               : OWNER_APP;
}

bool app_frames_leave_out(const struct function *function)
{
    if (!code_kind_is_of_runtime(function->kind) &&
        owner_of_binary(function->binary->path, function->binary->kernel) == OWNER_SYSTEM)
        return true;
    return owner_of_function(function->kind, function->name, function->file) == OWNER_SYSTEM;
}

/* Leaves the location with the application's lines, or else with its innermost. functions is by id. */
static enum owner trim_location(struct dictionary *dictionary, struct location_entry *location,
                                enum owner binary, owner_vector *functions)
{
    struct line_entry *lines = &dictionary->lines.items[location->first_line];
    uint32_t kept = 0;

    if (location->line_count == 0 || binary == OWNER_NOBODY)
        return binary;
    for (uint32_t level = 0; level < location->line_count; level++) {
        const struct function_entry *function = &dictionary->functions.items[lines[level].function];
        uint8_t *owner = vector_at(functions, lines[level].function);

        if (binary == OWNER_SYSTEM && !code_kind_is_of_runtime(function->kind))
            continue;
        if (*owner == OWNER_UNKNOWN)
            *owner = (uint8_t)owner_of_function(function->kind, dictionary_string(dictionary, function->name),
                                                dictionary_string(dictionary, function->file));
        if (*owner == OWNER_APP)
            lines[kept++] = lines[level];
    }
    location->line_count = MAX(kept, 1);
    return kept > 0 ? OWNER_APP : OWNER_SYSTEM;
}

static void trim_locations(const struct segment *segment, struct dictionary *dictionary, owner_vector *ret)
{
    owner_vector binaries = {0}, functions = {0};

    VECTOR_FOREACH(binary, &segment->binaries)
        *vector_at(&binaries, (size_t)binary->id) = (uint8_t)owner_of_binary(binary->path, binary->kernel);
    vector_at(ret, dictionary->locations.count);
    for (size_t id = 1; id < dictionary->locations.count; id++) {
        struct location_entry *location = &dictionary->locations.items[id];

        ret->items[id] =
            (uint8_t)trim_location(dictionary, location, *vector_at(&binaries, location->binary), &functions);
    }
    vector_free(&binaries);
    vector_free(&functions);
}

void app_frames_keep(const struct segment *segment, struct dictionary *dictionary)
{
    struct node_entry *nodes = dictionary->nodes.items;
    CLEANUP(u32_vector_free) u32_vector innermost = {0}; /* by node: the last on its path that stays, or 0 */
    owner_vector owners = {0};                           /* by location */

    trim_locations(segment, dictionary, &owners);
    vector_at(&innermost, dictionary->nodes.count);
    for (uint32_t id = 1; id < dictionary->nodes.count; id++) {
        uint32_t caller = innermost.items[nodes[id].parent];
        bool stays = owners.items[nodes[id].location] != OWNER_SYSTEM;

        innermost.items[id] = stays ? id : caller;
        if (!stays && owners.items[nodes[caller].location] == OWNER_APP)
            nodes[id] = nodes[caller];
        else
            nodes[id].parent = caller;
    }
    vector_free(&owners);
}
