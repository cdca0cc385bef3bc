#include "ingest/recovery.h"

#include "base/text.h"
#include "host/host.h"
#include "ingest/namer.h"
#include "segment/folder.h"
#include "upkeep/sealer.h"

struct binary *recovery_reopen_binary(const struct binary_row *row)
{
    bool is_file = row->address_kind == ADDRESS_VIRTUAL && !row->kernel && row->path[0] == '/';
    struct binary *binary = binary_of_file(row->path, is_file ? host_open_debug_file(0, row->path) : -1);

    binary_load(binary);
    if (text_equal(binary->build_id, row->build_id) && binary->fingerprint == (uint64_t)row->fingerprint)
        return binary;
    binary_release(binary);
    return is_file && *row->build_id ? binary_of_build_id(row->path, row->build_id)
                                     : binary_of_file(row->path, -1);
}

/* Names come in the order of commits, so the locations that never had their turn are the last. */
static void request_names(const struct segment *segment, const struct dictionary *dictionary,
                          struct naming_requests *requests)
{
    VECTOR(struct binary *) binaries = {0};

    for (size_t id = dictionary->locations.count - 1; id > 0; id--) {
        const struct location_entry *location = &dictionary->locations.items[id];
        struct binary **binary = vector_at(&binaries, location->binary);

        if (location->line_count > 0)
            break;
        if (!*binary)
            *binary = recovery_reopen_binary(&segment->binaries.items[location->binary - 1]);
        if ((*binary)->address_kind == ADDRESS_VIRTUAL)
            naming_requests_add(requests, (uint32_t)id,
                                &(struct frame){*binary, .address = location->address});
    }
    VECTOR_FOREACH(binary, &binaries)
        binary_release(*binary);
    vector_free(&binaries);
}

static void name_and_seal(const char *folder, const char *stem, struct symbolizer *symbolizer)
{
    CLEANUP(segment_free) struct segment segment = {0};
    CLEANUP(dictionary_free) struct dictionary dictionary = {0};
    CLEANUP(naming_requests_free) struct naming_requests requests = {0};
    struct error ignored;

    if (segment_load(stem, &WHOLE_SEGMENT, &segment, &ignored) < 0 ||
        !dictionary_unpack(&segment, &dictionary))
        return;
    request_names(&segment, &dictionary, &requests);
    if (requests.list.count == 0)
        return;

    struct namer *namer = namer_create_after(&dictionary);
    namer_name(namer, symbolizer, &requests, &segment);
    namer_destroy(namer);
    VECTOR_FOREACH(request, &requests.list)
        request->frame.binary->retired = true;
    (void)sealer_seal(folder, stem, &segment, &ignored);
}

void recovery_name_folder(const char *folder, struct symbolizer *symbolizer)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    struct error ignored;

    (void)folder_list(folder, &listing, &ignored);
    VECTOR_FOREACH(files, &listing.segments) {
        int lock = files->open && !files->sealed && segment_has_own_name(files->stem)
                       ? segment_lock(files->stem)
                       : -1;

        if (lock >= 0)
            name_and_seal(folder, files->stem, symbolizer);
        segment_unlock(files->stem, &lock);
    }
    symbolizer_trim(symbolizer);
}
