/* The sampler. Its programs run on the same perf events that the perf backend reads, and copy the used part
 * of the stack for the daemon to unwind. They return 0, so that perf writes no sample of its own. */
#include "bpf/sleepers.h"

/* The kernel lends its helpers only to programs under a licence that is compatible with its own. */
char program_licence[] SEC("license") = "Dual MIT/GPL";

__noinline int take_sample(struct bpf_perf_event_data *context, __u32 slot)
{
    struct sampler_head head = {.weight = context->sample_period, .type = SAMPLER_SAMPLE, .source = slot};

    describe_current(bpf_get_current_task_btf(), &head);
    if (head.pid != 0 && !capture(context, &head))
        __sync_fetch_and_add(&counters.lost, 1);
    return 0;
}

#define SLOT(number)                                         \
    SEC("perf_event")                                        \
    int sample_##number(struct bpf_perf_event_data *context) \
    {                                                        \
        take_sample(context, number);                        \
        return 0;                                            \
    }

// clang-format off
SLOT(0) SLOT(1) SLOT(2) SLOT(3) SLOT(4) SLOT(5) SLOT(6) SLOT(7)
SLOT(8) SLOT(9) SLOT(10) SLOT(11) SLOT(12) SLOT(13) SLOT(14) SLOT(15)
