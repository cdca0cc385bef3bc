/* How many CPUs there are to sample. Each count is one more than the highest number, which may leave gaps. */
#pragma once

/* Those that could ever be online. */
int cpus_count_possible(void);
int cpus_count_online(void);
