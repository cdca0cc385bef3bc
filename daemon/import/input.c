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

/* What is read from a pipe before the first byte is consumed is kept for input_make_seekable(), up to this.
 */
#define LONGEST_BEGINNING (16 * MIB)

/* Going back in decoded input means decoding it again. What perf writes needs that twice. */
#define MAX_RESTARTS 8

struct window {
    struct buffer bytes;
    size_t position;
    uint64_t offset; /* of the byte at position */
    bool ended;      /* nothing follows bytes */
};

struct input {
    struct input_options options;
    int copy; /* of what has come through a pipe, not decoded; or -1 */
    uint64_t copy_size;
    unsigned restarts;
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

static int add_to_copy(struct input *input, const void *bytes, size_t size, struct error *error)
{
    int r = input->copy < 0 ? input->copy : file_write_all(input->copy, bytes, size);

    if (r < 0)
        return error_set(error, -EIO, "cannot keep a copy in %s: %s; set TMPDIR to a folder with room",
                         input->options.folder, strerror(-r));
    input->copy_size += size;
    return 0;
}

static int read_descriptor(struct input *input, struct error *error)
{
    const struct input_options *options = &input->options;
    struct window *window = &input->windows[0];
    uint64_t done = window->offset + window_reader(window).size;
    uint8_t *room = buffer_reserve(&window->bytes, READ_SIZE);

    if (options->proceed && !options->proceed(options->context, done, input->file_size))
        return error_set(error, -ECANCELED, "the import was interrupted");

    bool is_new = !input->is_file && done >= input->copy_size;
    if (is_new && poll(&(struct pollfd){options->fd, POLLIN, 0}, 1, WAIT_MILLISECONDS) <= 0)
        return 0;

    ssize_t size = is_new ? read(options->fd, room, READ_SIZE)
                          : pread(input->is_file ? options->fd : input->copy, room, READ_SIZE,
                                  (off_t)(input->file_start + done));
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        return error_set(error, -EIO, "cannot read at offset %" PRIu64 ": %m", done);
    window->bytes.size += (size_t)MAX(size, 0);
    window->ended = size == 0;
    return is_new && size > 0 && input->copy >= 0 ? add_to_copy(input, room, (size_t)size, error) : 0;
}

/* Takes one step towards more bytes in a window. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DECODERS
static int advance(struct input *input, size_t level, struct error *error)
{
    struct window *window = &input->windows[level];
    bool is_kept = level == 0 && input_offset(input) == 0 && window->bytes.size < LONGEST_BEGINNING;

    if (window->position > 0 && !is_kept) {
        buffer_consume(&window->bytes, window->position);
        window->position = 0;
    }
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

static int detect_decoders(struct input *input, struct error *error)
{
    for (; input->top < MAX_DECODERS; input->top++) {
        struct reader magic;
        int r = input_peek(input, sizeof(uint32_t), &magic, error);

        if (r < 0)
            return r;
        input->decoders[input->top] = decoder_detect(magic);
        if (!input->decoders[input->top])
            break;
    }
    return 0;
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

    int r = detect_decoders(input, error);
    if (r < 0)
        return r;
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

int input_make_seekable(struct input *input, struct error *error)
{
    const struct window *window = &input->windows[0];

    if (input->is_file)
        return 0;
    if (window->offset != window->position)
        return error_set(error, -E2BIG, "its first 16 MiB hold next to nothing; decompress it first");

    AUTO_FREE char *path = xasprintf("%s/input-XXXXXX", input->options.folder);
    input->copy = mkostemp(path, O_CLOEXEC);
    if (input->copy < 0)
        input->copy = negative_errno();
    else
        unlink(path);
    return add_to_copy(input, window->bytes.data, window->bytes.size, error);
}

static void window_reset(struct window *window, uint64_t offset)
{
    window->bytes.size = window->position = 0;
    window->offset = offset;
    window->ended = false;
}

static int restart_decoding(struct input *input, struct error *error)
{
    if (++input->restarts > MAX_RESTARTS)
        return error_set(error, -E2BIG,
                         "its parts are in no order at offset %" PRIu64 "; decompress it first",
                         input_offset(input));
    for (size_t i = 0; i < ARRAY_SIZE(input->windows); i++)
        window_reset(&input->windows[i], 0);
    while (input->top > 0) {
        input->top--;
        decoder_destroy(TAKE(input->decoders[input->top]));
    }
    return detect_decoders(input, error);
}

int input_seek(struct input *input, uint64_t offset, struct error *error)
{
    int r = 0;

    if (input->top == 0)
        window_reset(&input->windows[0], MIN(offset, input->is_file ? input->file_size : input->copy_size));
    else if (offset < input_offset(input))
        r = restart_decoding(input, error);
    return r < 0 ? r : input_skip(input, offset - input_offset(input), error);
}

int input_verify(struct input *input, struct error *error)
{
    return input->top > 0 ? input_skip(input, UINT64_MAX, error) : 0;
}
