/* The heap event in a Perfetto trace: dumps of each process's totals by stack, at even steps of time. */
#pragma once

#include "export/format.h"
#include "export/perfetto/perfetto_sequence.h"

/* After the trace's header. */
int perfetto_write_heap(struct perfetto_sequence *sequence, const struct export_request *request,
                        struct error *error);
