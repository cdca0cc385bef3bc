#include "export/output.h"

#define DELIVERY_SIZE (64 * KIB)

int output_drain(struct output *output, struct error *error)
{
    return output->buffer.size < DELIVERY_SIZE ? 0 : output_flush(output, error);
}

int output_flush(struct output *output, struct error *error)
{
    if (output->buffer.size == 0)
        return 0;

    int r = output->deliver(output->context, output->buffer.data, output->buffer.size);
    output->buffer.size = 0;
    return r < 0 ? error_set(error, r, "cannot deliver the export: %s", strerror(-r)) : 0;
}

int output_copy(struct output *output, const uint8_t *data, size_t size, struct error *error)
{
    int r = 0;

    for (size_t done = 0; done < size && r >= 0; done += DELIVERY_SIZE) {
        buffer_add(&output->buffer, data + done, MIN(size - done, DELIVERY_SIZE));
        r = output_drain(output, error);
    }
    return r;
}
