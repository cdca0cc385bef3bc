/* perfconvctl symbolize. The files are read here, with the caller's access, and only their bytes are sent. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json_field.h"
#include "client/display.h"
#include "client/source.h"
#include "client/symbol_files.h"

#define PIECE_SIZE (8 * MIB)
#define MOST_FILES_AT_ONCE 1000
#define MOST_ROWS 20

static const struct option_spec options[] = {
    {"json", .help = "print a JSON object"},
    {0},
};

struct session {
    struct source source;
    symbol_files files;
    json_t *offer;  /* the builds that the daemon has frames of, and its room for files */
    json_t *report; /* the sum of its replies */

    struct request naming; /* the next /v1/symbolize: its body lists the builds sent since the last */
    uint64_t sent_bytes, sent_files;
};

static void session_free(struct session *session)
{
    source_close(&session->source);
    symbol_files_free(&session->files);
    json_decref(session->offer);
    json_decref(session->report);
    request_free(&session->naming);
}

/* Of the offer's builds with this ID, it prefers one whose frames can be named. NULL if there is none. */
static const json_t *find_build(const struct session *session, const char *build_id)
{
    const json_t *builds = json_object_get(session->offer, "builds"), *found = NULL;

    for (size_t i = 0; i < json_array_size(builds); i++) {
        const json_t *build = json_array_get(builds, i);

        if (text_equal(json_text_of(build, "build_id"), build_id) &&
            (!found || json_is_true(json_object_get(build, "can_be_named"))))
            found = build;
    }
    return found;
}

static bool is_wanted(const struct session *session, const struct symbol_file *file)
{
    return json_is_true(json_object_get(find_build(session, file->build_id), "can_be_named"));
}

static int refuse(const struct session *session, const struct symbol_file *file, struct error *error)
{
    const json_t *builds = json_object_get(session->offer, "builds");

    if (find_build(session, file->build_id))
        return error_set(
            error, -ENODATA,
            "%s cannot name the frames of its build, as they are the kernel's, or were stored without "
            "their binary at hand; import the recording again with --symfs",
            file->path);
    error_format(error, "%s is of another build: no stored frame has its build ID, %s", file->path,
                 file->build_id);
    for (size_t i = json_array_size(builds); i-- > 0;) {
        const json_t *build = json_array_get(builds, i);
        const char *path = json_text_of(build, "path"),
                   *rest = text_after(text_base_name(file->path), text_base_name(path));

        if (rest && (!*rest || *rest == '.'))
            return error_set(error, -ENODATA, "%s; %s has %s", error->message, path,
                             json_text_of(build, "build_id"));
    }
    return -ENODATA;
}

static bool is_shared_by_another(const struct session *session, const struct symbol_file *file)
{
    VECTOR_FOREACH(other, &session->files)
        if (text_equal(other->shared_id, file->build_id))
            return true;
    return false;
}

/* Refuses a file of the wrong build before any is sent, so that a mistake changes nothing. */
static int check_files(const struct session *session, struct error *error)
{
    bool has_any = false;

    VECTOR_FOREACH(file, &session->files)
        if (is_wanted(session, file))
            has_any = true;
        else if (file->is_given && !is_shared_by_another(session, file))
            return refuse(session, file, error);
    if (!has_any)
        return error_set(error, -ENODATA,
                         "no stored frame has the build ID of any of the %zu ELF files found",
                         session->files.count);
    return 0;
}

/* Adds the files to which dwz has moved parts of the wanted files' DWARF. */
static void add_shared_files(struct session *session)
{
    for (size_t i = 0, count = session->files.count; i < count; i++) {
        struct symbol_file file = session->files.items[i];
        struct error ignored; /* the daemon may find it in its usual place */

        if (file.shared_path && is_wanted(session, &file) &&
            !symbol_files_best(&session->files, file.shared_id) && access(file.shared_path, R_OK) == 0)
            (void)symbol_files_add(&session->files, file.shared_path, &ignored);
    }
}

static void set_number(param_list *params, const char *name, uint64_t number)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, number);

    params_set(params, name, text);
}

static int send_file(struct session *session, const struct symbol_file *file, struct error *error)
{
    CLEANUP(request_free) struct request request = {.path = "/v1/debug-file"};
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    params_add(&request.params, "build-id", file->build_id);
    set_number(&request.params, "upload", hash_u64((uint64_t)clock_monotonic()) + (uint64_t)getpid());
    set_number(&request.params, "size", file->size);
    for (uint64_t offset = 0; offset < file->size; offset += request.body.size) {
        json_auto_t *reply = NULL;
        size_t wanted = MIN(file->size - offset, PIECE_SIZE);

        request.body.size = 0;

        ssize_t got = fd < 0 ? -1 : read(fd, buffer_reserve(&request.body, wanted), wanted);
        if (got <= 0)
            return error_set(error, -EIO, "cannot read %s: %s", file->path,
                             got < 0 ? strerror(errno) : "it has become shorter");
        request.body.size = (size_t)got;
        set_number(&request.params, "offset", offset);
        if (source_get_json(&session->source, &request, false, &reply, error) < 0) {
            error_prefix(error, "cannot send %s", file->path);
            return -EIO;
        }
    }
    session->sent_bytes += file->size;
    session->sent_files++;
    return 0;
}

static void add_to_report(json_t *report, const json_t *reply)
{
    static const char *const sums[] = {"changed_segments", "fleet_addresses"};

    json_array_extend(json_object_get(report, "binaries"), json_object_get(reply, "binaries"));
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        json_integer_set(json_object_get(report, sums[i]),
                         json_integer_of(report, sums[i]) + json_integer_of(reply, sums[i]));
}

static int name_frames(struct session *session, struct error *error)
{
    json_auto_t *reply = NULL;
    int r = source_get_json(&session->source, &session->naming, true, &reply, error);

    session->naming.body.size = session->sent_bytes = session->sent_files = 0;
    if (r >= 0 && session->report)
        add_to_report(session->report, reply);
    else if (r >= 0)
        session->report = TAKE(reply);
    return r;
}

/* The daemon has limited room for files, so once that is full it is asked to use those it has. */
static int send_build(struct session *session, const struct symbol_file *file, struct error *error)
{
    const struct symbol_file *shared = symbol_files_best(&session->files, file->shared_id);
    uint64_t bytes = session->sent_bytes + file->size + (shared ? shared->size : 0);
    bool is_full = bytes > (uint64_t)json_integer_of(session->offer, "room") ||
                   session->sent_files >= MOST_FILES_AT_ONCE;
    int r = is_full && session->sent_files > 0 ? name_frames(session, error) : 0;

    if (r >= 0 && shared)
        r = send_file(session, shared, error);
    if (r >= 0)
        r = send_file(session, file, error);
    buffer_printf(&session->naming.body, "%s\n", file->build_id);
    return r;
}

static int send_files(struct session *session, struct error *error)
{
    int r = source_get_json(&session->source, &(struct request){.path = "/v1/debug-file"}, false,
                            &session->offer, error);

    if (r >= 0)
        r = check_files(session, error);
    if (r >= 0)
        add_shared_files(session);
    VECTOR_FOREACH(file, &session->files)
        if (r >= 0 && is_wanted(session, file) && file == symbol_files_best(&session->files, file->build_id))
            r = send_build(session, file, error);
    return r;
}

static void print_report(const json_t *report)
{
    static const struct column columns[] = {
        {"NAMED", "named", CELL_NUMBER},     {"GIVEN LINES", "given_lines", CELL_NUMBER},
        {"UNNAMED", "unnamed", CELL_NUMBER}, {"BUILD ID", "build_id", CELL_TEXT},
        {"BINARY", "path", CELL_TEXT},       {0},
    };
    const json_t *binaries = json_object_get(report, "binaries");
    json_auto_t *rows = json_array();
    json_int_t gained = 0;

    for (size_t i = 0; i < json_array_size(binaries); i++) {
        json_t *binary = json_array_get(binaries, i);

        gained += json_integer_of(binary, "named") + json_integer_of(binary, "given_lines");
        if (i < MOST_ROWS)
            json_array_append(rows, binary);
    }
    if (json_array_size(rows) > 0)
        display_table(rows, columns);
    if (json_array_size(binaries) > MOST_ROWS)
        printf("and %zu more binaries; --json has them all\n", json_array_size(binaries) - MOST_ROWS);
    printf("%lld address%s gained names or lines", gained, gained == 1 ? "" : "es");
    if (json_is_integer(json_object_get(report, "fleet_addresses")))
        printf(" here, and %lld in the fleet store", json_integer_of(report, "fleet_addresses"));
    putchar('\n');
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(session_free) struct session session = {SOURCE_EMPTY, .naming.path = "/v1/symbolize"};
    int r = 0;

    for (size_t i = 0; r >= 0 && i < arguments->operands.count; i++)
        r = symbol_files_add(&session.files, arguments->operands.items[i], error);
    if (r >= 0)
        r = source_open(&session.source, arguments, error);
    if (r >= 0 && arguments->operands.count > 0)
        r = send_files(&session, error);
    else
        buffer_add_text(&session.naming.body, "all");
    if (r >= 0)
        r = name_frames(&session, error);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json"))
        display_json(session.report);
    else
        print_report(session.report);
    return 0;
}

const struct command command_symbolize = {
    .name = "symbolize",
    .synopsis = "[FILE|DIR]... [--json]",
    .summary = "Name stored frames from debug files that came later",
    .details = "Gives stored samples the names, lines and inlined calls from these binaries or\n"
               "debug files, or from those in these folders. They are matched by build ID, so\n"
               "the program may be gone. Without any, the daemon searches the usual places.\n",
    .options = options,
    .most_operands = INT32_MAX,
    .run = run,
};
