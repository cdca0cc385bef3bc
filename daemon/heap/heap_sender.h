/* The daemon's end of one process's ring (see protocol/heap_protocol.h). The process can write anything there
 * at any time, so the ring's size is sealed, and a message is copied before it is looked at. */
#pragma once

#include <sys/socket.h>

#include "heap/heap_record.h"

struct heap_sender {
    struct heap_ring *ring;
    int ring_fd; /* not the process's open file, whose lock is to go with its mapping */
    int pidfd;   /* or -1 */
    struct heap_parser parser;
    struct heap_record record; /* the next one, once staged */
    int64_t time;              /* of that */

    uint64_t tail, head; /* what is left of this round */
    uint64_t lost_allocations, lost_frees;
    bool has_news_of_losses;
    bool has_ended; /* head is final */
    bool is_broken; /* it was ended for what it sent */
    uint8_t message[HEAP_MAX_MESSAGE];
};

/* Reads the greeting. Returns its descriptor; -EAGAIN if it has not come yet; -ENODATA if the peer left
 * without one; or -EBADMSG. */
int heap_greeting_receive(int connection);

/* Tells the process that its ring will not be read. */
void heap_greeting_refuse(int memfd);

/* Returns 0 or a negative errno value. Close it in any case. */
int heap_sender_open(struct heap_sender *sender, int connection, int memfd, const struct ucred *peer);
void heap_sender_close(struct heap_sender *sender);

/* Whether the program that offered the ring has gone. It takes two system calls. */
bool heap_sender_is_gone(const struct heap_sender *sender);

/* Begins a round: notes how much there is to read. */
void heap_sender_look(struct heap_sender *sender, bool is_gone);

/* Sets record and time, which it keeps in order and within the two limits. False at the round's end. */
bool heap_sender_stage(struct heap_sender *sender, int64_t earliest, int64_t latest);
