/* Adds samples up, and encodes them as OTLP requests (ExportProfilesServiceRequest, which is also
 * ProfilesData). A request has a resource for each process and set of labels, and under that a profile for
 * each type of value. The same samples always give the same requests.
 *
 *     otlp_profiles_create; otlp_profiles_add...; otlp_profiles_next_request until it returns 0 */
#pragma once

#include "base/buffer.h"
#include "query/cursor.h"

struct otlp_profiles;

/* Keeps the cursor. The profiles will state this time. */
struct otlp_profiles *otlp_profiles_create(struct cursor *cursor, int64_t start, int64_t duration);
void otlp_profiles_destroy(struct otlp_profiles *profiles);
DEFINE_CLEANUP(struct otlp_profiles *, otlp_profiles_destroy)

/* Adds a sum with the stack that the cursor is at. For the heap, sum->amount is what is live, and may be 0.
 */
void otlp_profiles_add(struct otlp_profiles *profiles, const struct stored_event *event,
                       const struct sum *sum);

/* Appends a request, which takes no further sample once it has about so many bytes. Returns 1, or 0 if no
 * sample was left. Fails as cursor_check_room() does. */
int otlp_profiles_next_request(struct otlp_profiles *profiles, size_t size, struct buffer *output,
                               struct error *error);
