/* Runs the programs of bpf/sleepers.h. */
#pragma once

/* Keeps a copy of the program's link, or lets go of that if it is -1. */
void sleepers_use_link(int list_link);

/* See host_list_waits(). */
int sleepers_list_waits(void);
