#include "segment/suspects.h"

#include <pthread.h>

#include "base/text.h"
#include "segment/folder.h"

#define MAX_SUSPECTS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static string_vector suspects;

void suspects_add(const char *stem)
{
    bool wanted = segment_has_own_name(stem);

    pthread_mutex_lock(&lock);
    VECTOR_FOREACH(known, &suspects)
        wanted &= !text_equal(*known, stem);
    if (wanted && suspects.count < MAX_SUSPECTS)
        vector_push(&suspects, xstrdup(stem));
    pthread_mutex_unlock(&lock);
}

bool suspects_are_waiting(void)
{
    pthread_mutex_lock(&lock);
    bool waiting = suspects.count > 0;
    pthread_mutex_unlock(&lock);
    return waiting;
}

string_vector suspects_take(void)
{
    pthread_mutex_lock(&lock);
    string_vector taken = suspects;
    suspects = (string_vector){0};
    pthread_mutex_unlock(&lock);
    return taken;
}
