/* The ring to the daemon, and the settings that it chose. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sampler.h"

const volatile struct sampler_settings settings SEC(".rodata");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline __u64 ring_room(void)
{
    return settings.ring_size - bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* A wakeup costs more than a sample, so the daemon is left to its timer until the ring has some weight. */
static __always_inline __u64 wake_flags(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.wake_size ? BPF_RB_FORCE_WAKEUP
                                                                            : BPF_RB_NO_WAKEUP;
}
