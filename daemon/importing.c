#include "importing.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/format.h"
#include "import/recorded.h"
#include "import/recording.h"
#include "ingest/recorder.h"
#include "protocol/private_daemon.h"
#include "resolve/resolver.h"
#include "upkeep/run_transfer.h"

/* More than a daemon's: an import is over soon, and should not read any DWARF twice. */
#define SYMBOL_MEMORY (512 * MIB)

struct importing {
    const struct config *config;
    struct event_base *base;
    char *scratch, *cache;
    struct progress progress;
    struct recording recording;
    struct file_search search;
    uint32_t run;

    /* These begin with the first record, when the recording has said what it is. */
    struct recorded *recorded;
    struct recorder *recorder;
    struct resolver *resolver;
    struct record_sink records;
    int64_t last_tick;
    uint64_t lost;

    int failure; /* of the recorder, which a sink cannot return */
    struct error failure_text;
};

static void compare_machines(const struct recording *recording, struct file_search *search)
{
    struct utsname own;

    uname(&own);
    search->other_host = *recording->host && !text_equal(recording->host, own.nodename);
    search->other_kernel =
        (*recording->kernel_release && !text_equal(recording->kernel_release, own.release)) ||
        (*recording->architecture && !text_equal(recording->architecture, own.machine));
    search->names_this_kernel =
        text_equal(recording->host, own.nodename) && text_equal(recording->kernel_release, own.release);
}

static int begin_storing(struct importing *importing, struct error *error)
{
    const struct recording *recording = &importing->recording;
    struct recorder_options options = {
        .folder = importing->scratch,
        .title = importing->config->title,
        .host = *recording->host ? recording->host : "unknown",
        .labels = &importing->config->labels,
        .wall_offset = recording->wall_offset,
        .has_wall_clock = recording->has_wall_clock && recording->has_times,
        .has_times = recording->has_times,
        .patient = true,
        .scratch = true,
        .time_unit = 1,
        .names.symbols = {SYMBOL_MEMORY, .open_debug_file = file_search_debug_file,
                          .context = &importing->search},
    };
    int r = recorder_create(&options, &importing->recorder, error);

    if (r < 0)
        return r;
    compare_machines(recording, &importing->search);

    struct trace_sink traces = recorder_sink(importing->recorder);
    importing->recorded = recorded_create(&importing->search);
    importing->resolver = resolver_create(&traces, &importing->recorded->machine);
    importing->records = resolver_sink(importing->resolver);
    return 0;
}

static void deliver(void *context, const struct record *record)
{
    struct importing *importing = context;

    if (!importing->resolver && !importing->failure)
        importing->failure = begin_storing(importing, &importing->failure_text);
    if (importing->failure)
        return;
    if (record->time - importing->last_tick >= SECOND) {
        importing->last_tick = record->time;
        resolver_tick(importing->resolver, record->time);
    }
    if (record->type == RECORD_LOST && record->lost.what == LOSS_SAMPLES)
        importing->lost += record->lost.count;
    record_deliver(&importing->records, record);
}

static bool is_wanted(void *context)
{
    const struct importing *importing = context;

    event_base_loop(importing->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    return !event_base_got_break(importing->base);
}

static bool proceed(void *context, uint64_t done, uint64_t total)
{
    struct importing *importing = context;

    if (done > 0)
        progress_show(&importing->progress, done, total, importing->recording.samples);
    if (importing->recorder && recorder_unstored_losses(importing->recorder) > 0)
        importing->failure = -EIO;
    return !importing->failure && is_wanted(importing);
}

static void warn(const struct importing *importing)
{
    const struct recorded_files *files = &importing->recorded->files;
    const char *name = importing->config->title;

    VECTOR_FOREACH(warning, &importing->recording.warnings)
        log_warning("%s: %s", name, *warning);
    if (importing->lost > 0)
        log_warning("%s: perf lost %" PRIu64 " samples while recording", name, importing->lost);
    if (files->missing > 0)
        log_warning(
            "%s: %s%s missing here, or not known to be what was recorded, so frames there are offsets; "
            "--symfs DIR gives a place to look",
            name, files->first_missing, files->missing > 1 ? " and other files are" : " is");
}

static int read_input(struct importing *importing, struct error *error)
{
    struct input_options options = {PRIVATE_FD_INPUT, importing->scratch, proceed, importing};
    CLEANUP(input_closep) struct input *input = NULL;
    int r = input_open(&options, &input, error);

    if (r == 0)
        r = recording_read(input, &(struct record_sink){deliver, importing}, &importing->recording, error);
    resolver_destroy(TAKE(importing->resolver));
    if (importing->recorder && r == 0) {
        recorder_flush(importing->recorder);
        while (!recorder_settle(importing->recorder, SECOND / 10) && r == 0)
            r = is_wanted(importing) ? 0 : -ECANCELED;
    }
    if (recorder_destroy(TAKE(importing->recorder)) > 0)
        importing->failure = -EIO;
    progress_clear(&importing->progress);

    if (importing->failure)
        return error_set(error, -EIO, "%s; set TMPDIR to a folder with room",
                         *importing->failure_text.message ? importing->failure_text.message
                                                          : "cannot write the scratch store");
    if (r == 0)
        warn(importing);
    return r;
}

static int prepare(struct importing *importing, struct error *error)
{
    const char *home = getenv("HOME");
    struct stat status;

    if (file_make_temporary_folder(&importing->scratch, error) < 0)
        return -EIO;
    importing->cache = home && *home ? xasprintf("%s/.debug", home) : NULL;
    importing->search =
        (struct file_search){importing->config->symfs, importing->cache, .written = INT64_MAX};
    if (fstat(PRIVATE_FD_INPUT, &status) == 0 && S_ISREG(status.st_mode) && status.st_mtim.tv_sec >= 0 &&
        status.st_mtim.tv_sec < INT64_MAX / SECOND)
        importing->search.written = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    if (!isatty(PRIVATE_FD_INPUT))
        importing->progress = progress_create();
    return 0;
}

static int run(struct importing *importing, struct error *error)
{
    const struct config *config = importing->config;
    const struct format *format;
    int r = config->convert ? format_find(config->convert, &format, error)
                            : run_transfer_check(config->store, error);

    if (r == 0)
        r = prepare(importing, error);
    if (r < 0)
        return r;
    r = read_input(importing, error);
    recorded_destroy(TAKE(importing->recorded));
    if (r == 0 && !config->convert)
        r = run_transfer(importing->scratch, config->store, is_wanted, importing, &importing->run, error);
    if (r < 0 && r != -ECANCELED)
        error_prefix(error, "cannot import %s", config->title);
    return r;
}

int importing_run(struct event_base *base, const struct config *config, struct importing **ret,
                  struct error *error)
{
    struct importing *importing = NEW(struct importing);

    importing->config = config;
    importing->base = base;

    int r = run(importing, error);
    close(PRIVATE_FD_INPUT);
    if (r < 0)
        importing_destroy(importing);
    else
        *ret = importing;
    return r;
}

static void remove_folder(const char *path)
{
    DIR *entries = opendir(path);

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        (void)unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    (void)rmdir(path);
}

void importing_destroy(struct importing *importing)
{
    if (!importing)
        return;
    if (importing->scratch)
        remove_folder(importing->scratch);
    recording_free(&importing->recording);
    free(importing->scratch);
    free(importing->cache);
    free(importing);
}

const char *importing_store(const struct importing *importing)
{
    return importing->config->convert ? importing->scratch : importing->config->store;
}

void importing_describe(const struct importing *importing, json_t *status)
{
    json_object_update_new(status, json_pack("{s:I, s:I}", "run", (json_int_t)importing->run, "imported",
                                             (json_int_t)importing->recording.samples));
}
