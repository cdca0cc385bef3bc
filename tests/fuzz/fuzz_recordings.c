/* perf.data and the text of perf script, perhaps compressed. The input is the file. */
#include <assert.h>
#include <stdio.h>

#include "base/file.h"
#include "import/recording.h"
#include "tests/fuzz/harness.h"

/* A few compressed bytes can stand for any amount. */
#define MAX_READS 64

static void touch_bytes(const void *data, size_t size)
{
    volatile uint8_t ends = size > 0 ? *(const uint8_t *)data ^ ((const uint8_t *)data)[size - 1] : 0;

    (void)ends;
}

static void check_sample(const struct sample_record *sample)
{
    fuzz_touch(sample->event->name);
    touch_bytes(sample->kernel.addresses, sample->kernel.depth * sizeof(uint64_t));
    touch_bytes(sample->user.addresses, sample->user.depth * sizeof(uint64_t));
    if (sample->copy)
        touch_bytes(sample->copy->stack.bytes, sample->copy->stack.size);
    for (size_t i = 0; i < sample->named_count; i++) {
        fuzz_touch(sample->named[i].name);
        fuzz_touch(sample->named[i].path);
        fuzz_touch(sample->named[i].file);
    }
}

static void check_record(void *context, const struct record *record)
{
    (void)context;
    assert(record->time >= 0 && record->time <= RECORDING_MAX_TIME);
    if (record->type == RECORD_SAMPLE) {
        check_sample(&record->sample);
    } else if (record->type == RECORD_MMAP || record->type == RECORD_BUILD_ID) {
        fuzz_touch(record->mmap.path);
        touch_bytes(record->mmap.build_id, record->mmap.build_id_size);
    } else if (record->type == RECORD_COMM) {
        fuzz_touch(record->comm.name);
    } else if (record->type == RECORD_KERNEL_CODE) {
        fuzz_touch(record->kernel_code.name);
    }
}

static bool proceed(void *reads, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return ++*(int *)reads <= MAX_READS;
}

void fuzz_one(struct reader input)
{
    AUTO_CLOSE int fd = fuzz_file(input);
    CLEANUP(input_closep) struct input *file = NULL;
    CLEANUP(recording_free) struct recording recording = {0};
    struct error error = {""};
    int reads = 0;
    int r = input_open(&(struct input_options){fd, P_tmpdir, proceed, &reads}, &file, &error);

    if (r >= 0)
        r = recording_read(file, &(struct record_sink){check_record, NULL}, &recording, &error);
    fuzz_explained(r, &error);
}
