#include "host/interpreter/identify.h"

#include <pthread.h>
#include <stdio.h>

#include "arch/arch.h"
#include "base/text.h"
#include "host/interpreter/exports.h"

#define REMEMBERED_FILES 1024
#define DIGITS "0123456789"
#define PYTHON_RELEASE_CANDIDATE 0xc0

/* Returns what follows MAJOR.MINOR.PATCH. */
static const char *take_minor_version(const char *text, struct interpreter_file *file)
{
    size_t major = strspn(text, DIGITS),
           minor = text[major] == '.' ? 1 + strspn(text + major + 1, DIGITS) : 0;

    snprintf(file->version, sizeof(file->version), "%.*s", (int)(major + minor), text);
    return text + strspn(text, DIGITS ".");
}

static void note_build(struct interpreter_file *file, const char *note)
{
    size_t length = strlen(file->version);

    snprintf(file->version + length, sizeof(file->version) - length, " %s", note);
}

/* The suffix of its extension modules, such as .cpython-313t-x86_64-linux-gnu.so, tells version and build. */
static void identify_python(const struct exports *exports, struct interpreter_file *file)
{
    uint32_t release;
    char tag[16];

    exports_search(exports, ".cpython-", tag, sizeof(tag));

    size_t digits = strspn(tag, DIGITS);
    if (digits > 1)
        snprintf(file->version, sizeof(file->version), "%c.%.*s%s", tag[0], (int)digits - 1, tag + 1,
                 tag[digits] == 't' ? "t" : "");
    if (exports_read(exports, exports_find(exports, "Py_Version"), &release, sizeof(release)) &&
        (release & 0xf0) < PYTHON_RELEASE_CANDIDATE)
        note_build(file, "preview");
    else if (exports_find(exports, "PyModule_Create2TraceRefs"))
        note_build(file, "with trace-refs");
}

static void identify_ruby(const struct exports *exports, struct interpreter_file *file)
{
    char version[16] = "";
    int32_t patch_level;

    exports_read(exports, exports_find(exports, "ruby_version"), version, sizeof(version) - 1);
    take_minor_version(version, file);
    exports_read(exports, exports_find(exports, "ruby_patchlevel"), &patch_level, sizeof(patch_level));
    if (patch_level < 0)
        note_build(file, "preview");
    file->loop = 0;
}

static void identify_php(const struct exports *exports, struct interpreter_file *file)
{
    char version[24];

    exports_search(exports, "X-Powered-By: PHP/", version, sizeof(version));

    const char *suffix = take_minor_version(version, file);
    file->globals = exports_find(exports, "executor_globals");
    if (text_after(suffix, "alpha") || text_after(suffix, "beta") || text_after(suffix, "-dev"))
        note_build(file, "preview");
    else if (!file->globals)
        note_build(file, "thread-safe");
}

static int32_t exported_number(const struct exports *exports, const char *name)
{
    int32_t number;

    exports_read(exports, exports_find(exports, name), &number, sizeof(number));
    return number;
}

/* Options of the build, such as compressed pointers or no WebAssembly, move fields or renumber the types. The
 * constants that V8 exports for debuggers tell. */
static void identify_v8(const struct exports *exports, struct interpreter_file *file)
{
    snprintf(file->version, sizeof(file->version), "%d.%d",
             exported_number(exports, "_ZN2v88internal7Version6major_E"),
             exported_number(exports, "_ZN2v88internal7Version6minor_E"));

    const struct interpreter_layout *layout = interpreter_layout_find(INTERPRETER_V8, file->version);
    if (exports->machine != EM_X86_64)
        note_build(file, "not read on arm64");
    else if (layout &&
             (exported_number(exports, "v8dbg_TaggedSize") != sizeof(uint64_t) ||
              exported_number(exports, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE") !=
                  layout->v8.types.shared))
        note_build(file, "other build");
    file->loop = 0;
}

/* Each is known by a function. A variable would also be found in the programs that embed it, as a copy. */
static const struct {
    const char *function;
    enum code_kind kind;
    enum interpreter_kind interpreter;
    void (*identify)(const struct exports *exports, struct interpreter_file *file);
} families[] = {
    {"_PyEval_EvalFrameDefault", CODE_PYTHON, INTERPRETER_PYTHON, identify_python},
    {"ruby_init", CODE_RUBY, INTERPRETER_RUBY, identify_ruby},
    {"execute_ex", CODE_PHP, INTERPRETER_PHP, identify_php},
    {"_ZN2v88internal7Version9GetStringENS_4base6VectorIcEE", CODE_JS, INTERPRETER_V8, identify_v8},
};

static struct interpreter_file identify(int fd)
{
    struct exports exports;

    if (!exports_open(fd, &exports) || exports.machine != arch_native()->elf_machine)
        return (struct interpreter_file){0};
    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        struct interpreter_file file = {families[i].kind,
                                        .loop = exports_find(&exports, families[i].function),
                                        .code_shift = exports.code_shift};

        if (file.loop) {
            families[i].identify(&exports, &file);
            file.layout = interpreter_layout_find(families[i].interpreter, file.version);
            return file;
        }
    }
    return (struct interpreter_file){0};
}

/* The lock is not held while the file is read, which may never end. */
struct interpreter_file interpreter_identify(int fd, uint64_t identity)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct remembered_file {
        uint64_t identity;
        struct interpreter_file file;
    } remembered[REMEMBERED_FILES];
    struct remembered_file *slot = &remembered[identity / 2 % REMEMBERED_FILES];

    pthread_mutex_lock(&lock);
    struct remembered_file found = *slot;
    pthread_mutex_unlock(&lock);
    if (found.identity == identity)
        return found.file;

    found = (struct remembered_file){identity, identify(fd)};
    pthread_mutex_lock(&lock);
    *slot = found;
    pthread_mutex_unlock(&lock);
    return found.file;
}
