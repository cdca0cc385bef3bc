/* Runs the programs of bpf/sleepers.h, and copies the stacks of the threads that they find asleep. */
#pragma once

struct sleeper_parts {
    int list_link, find_link, processes;
};

/* Keeps copies of the descriptors. */
void sleepers_use(struct sleeper_parts parts);

/* See host_list_waits() and host_open_sleepers(). */
int sleepers_list_waits(void);
int sleepers_open(void);
