#include "import/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "import/decoder.h"

#define READ_SIZE (128 * KIB)
#define WAIT_MILLISECONDS 100
#define MAX_DECODERS 2

struct window {
    struct buffer bytes;
    size_t position;
    uint64_t offset; /* of the byte at position */
    bool ended;      /* nothing follows bytes */
};

struct input {
    struct input_options options;
    int copy;
    bool is_file;
    uint64_t file_start, file_size;

    /* The first window is on the descriptor, and decoder N fills window N + 1 from window N. */
    struct window windows[MAX_DECODERS + 1];
    struct decoder *decoders[MAX_DECODERS];
    size_t top;
};

static struct reader window_reader(const struct window *window)
{
    return window->bytes.data
               ? reader_of(window->bytes.data + window->position, window->bytes.size - window->position)
               : (struct reader){0};
}

static void window_consume(struct window *window, size_t size)
{
    window->position += size;
    window->offset += size;
}

static int read_descriptor(struct input *input, struct error *error)
{
    const struct input_options *options = &input->options;
    struct window *window = &input->windows[0];
    uint64_t done = window->offset + window_reader(window).size;
    uint8_t *room = buffer_reserve(&window->bytes, READ_SIZE);

    if (options->proceed && !options->proceed(options->context, done, input->file_size))
        return error_set(error, -ECANCELED, "the import was interrupted");
    if (!input->is_file && poll(&(struct pollfd){options->fd, POLLIN, 0}, 1, WAIT_MILLISECONDS) <= 0)
        return 0;

    ssize_t size = input->is_file ? pread(options->fd, room, READ_SIZE, (off_t)(input->file_start + done))
                                  : read(options->fd, room, READ_SIZE);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        return error_set(error, -EIO, "cannot read at offset %" PRIu64 ": %m", done);
    window->bytes.size += (size_t)MAX(size, 0);
    window->ended = size == 0;
    return 0;
}

/* Takes one step towards more bytes in a window. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DECODERS
static int advance(struct input *input, size_t level, struct error *error)
{
    struct window *window = &input->windows[level];

    if (window->position > 0)
        buffer_consume(&window->bytes, window->position);
    window->position = 0;
    if (level == 0)
        return read_descriptor(input, error);

    struct decoder *decoder = input->decoders[level - 1];
    struct window *below = window - 1;
    struct reader source = window_reader(below);
    size_t before = window->bytes.size;
    int r = decoder_run(decoder, &source, READ_SIZE, &window->bytes);

    window_consume(below, source.position);
    if (r < 0)
        return error_set(error, r, "the %s data is damaged at offset %" PRIu64, decoder_name(decoder),
                         below->offset);
    if (source.position > 0 || window->bytes.size > before)
        return 0;
    if (!below->ended)
        return advance(input, level - 1, error);
    if (source.size > 0 || !decoder_is_at_end(decoder))
        return error_set(error, -EBADMSG, "the %s data is cut off at offset %" PRIu64, decoder_name(decoder),
                         below->offset + source.size);
    window->ended = true;
    return 0;
}

int input_peek(struct input *input, size_t wanted, struct reader *ret, struct error *error)
{
    const struct window *window = &input->windows[input->top];
    int r = 0;

    while (r == 0 && window->bytes.size - window->position < wanted && !window->ended)
        r = advance(input, input->top, error);
    *ret = window_reader(window);
    return r;
}

void input_consume(struct input *input, size_t size)
{
    window_consume(&input->windows[input->top], size);
}

int input_skip(struct input *input, uint64_t size, struct error *error)
{
    for (struct reader bytes; size > 0; size -= MIN(size, bytes.size)) {
        int r = input_peek(input, 1, &bytes, error);

        if (r < 0 || bytes.size == 0)
            return r;
        input_consume(input, MIN(size, bytes.size));
    }
    return 0;
}

uint64_t input_offset(const struct input *input)
{
    return input->windows[input->top].offset;
}

int input_open(const struct input_options *options, struct input **ret, struct error *error)
{
    CLEANUP(input_closep) struct input *input = NEW(struct input);
    off_t start = lseek(options->fd, 0, SEEK_CUR);
    struct stat status;

    input->options = *options;
    input->copy = -1;
    if (fstat(options->fd, &status) == 0 && S_ISREG(status.st_mode) && start >= 0 && start < status.st_size) {
        input->is_file = true;
        input->file_start = (uint64_t)start;
        input->file_size = (uint64_t)(status.st_size - start);
    }
    for (; input->top < MAX_DECODERS; input->top++) {
        struct reader magic;
        int r = input_peek(input, sizeof(uint32_t), &magic, error);

        if (r < 0)
            return r;
        input->decoders[input->top] = decoder_detect(magic);
        if (!input->decoders[input->top])
            break;
    }
    *ret = TAKE(input);
    return 0;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(input->windows); i++)
        buffer_free(&input->windows[i].bytes);
    for (size_t i = 0; i < ARRAY_SIZE(input->decoders); i++)
        decoder_destroy(input->decoders[i]);
    closep(&input->copy);
    free(input);
}

static int copy_to_file(struct input *input, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/input-XXXXXX", input->options.folder);
    struct reader bytes;

    input->copy = mkostemp(path, O_CLOEXEC);
    int written = input->copy < 0 || unlink(path) < 0 ? negative_errno() : 0;
    while (written == 0) {
        int r = input_peek(input, 1, &bytes, error);

        if (r < 0 || bytes.size == 0)
            return r;
        written = file_write_all(input->copy, bytes.data, bytes.size);
        input_consume(input, bytes.size);
    }
    return error_set(error, -EIO, "cannot keep a copy in %s: %s; set TMPDIR to a folder with room",
                     input->options.folder, strerror(-written));
}

int input_make_seekable(struct input *input, uint64_t *ret_size, struct error *error)
{
    if (!input->is_file || input->top > 0) {
        int r = copy_to_file(input, error);

        if (r < 0)
            return r;
        input->file_start = 0;
        input->file_size = input_offset(input);
        input->options.fd = input->copy;
        input->is_file = true;
        input->top = 0;
        input_seek(input, 0);
    }
    *ret_size = input->file_size;
    return 0;
}

void input_seek(struct input *input, uint64_t offset)
{
    struct window *window = &input->windows[0];

    window->bytes.size = window->position = 0;
    window->offset = offset;
    window->ended = false;
}
