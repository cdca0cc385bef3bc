/* Learns the names of pods and containers from the names of the files that the kubelet makes for their logs.
 * No log is opened.
 *
 *     FOLDER/pods/NAMESPACE_POD_UID
 *     FOLDER/containers/POD_NAMESPACE_CONTAINER-ID.log */
#pragma once

#include "kubernetes/reader_thread.h"

struct log_folder {
    const char *path;
    int changes; /* inotify; or negative */
    struct reader_thread thread;
};

/* Keeps path, and has read it once on return. A folder that cannot be read is a trouble of the thread, not a
 * failure. Call stop in any case. */
int log_folder_start(struct log_folder *folder, const char *path, struct error *error);
void log_folder_stop(struct log_folder *folder);
