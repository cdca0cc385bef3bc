#include "import/recording.h"

#include "base/text.h"

static const struct {
    const char *magic, *explanation;
} refused[] = {
    {"2ELIFREP", "it was recorded on a big-endian machine; import the output of `perf script` instead"},
    {"PERFFILE", "it was recorded by a perf older than 3.4; import the output of `perf script` instead"},
    {"\3757zXZ", "it is compressed with xz; pipe it through `xz -d`, and import -"},
    {"BZh91AY", "it is compressed with bzip2; pipe it through `bzip2 -d`, and import -"},
    {"\177ELF", "it is a program, not a recording; `perfconvctl record` runs and samples one"},
    {"SQLite f", "it is a database, not a recording; a store's segment is read with --store"},
};

int recording_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                   struct error *error)
{
    char magic[sizeof("PERFILE2")] = "";
    struct reader start;
    int r = input_peek(input, sizeof(magic), &start, error);

    if (r < 0)
        return r;
    if (start.size == 0)
        return error_set(error, -ENODATA, "it is empty: it ends at offset 0");
    reader_copy(&start, magic, MIN(start.size, sizeof(magic) - 1));
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        if (text_after(magic, refused[i].magic))
            return error_set(error, -EBADMSG, "%s", refused[i].explanation);

    r = (text_equal(magic, "PERFILE2") ? perf_data_read : perf_script_read)(input, sink, recording, error);
    if (r == 0 && recording->samples == 0)
        return error_set(error, -ENODATA, "it holds no samples up to its end at offset %ju",
                         (uintmax_t)input_offset(input));
    return r;
}

void recording_free(struct recording *recording)
{
    string_vector_free(&recording->warnings);
}
