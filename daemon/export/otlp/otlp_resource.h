/* Where a thread ran, under the names of OpenTelemetry's semantic conventions. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Appends the fields of a Resource. */
void otlp_resource_encode(const struct stored_thread *thread, struct buffer *resource);
