#include "host/bpf_loader.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "bpf/sampler.skel.h"
#include "host/interpreter/attach.h"
#include "host/sleepers.h"

static struct sampler *loaded;

/* libbpf explains a refusal in pages of the verifier's log, which only a developer wants. */
__attribute__((format(printf, 2, 0))) static int print_if_asked(enum libbpf_print_level level,
                                                                const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("PERFCONV_BPF_LOG") ? vfprintf(stderr, format, arguments) : 0;
}

static struct bpf_program *slot_program(unsigned slot)
{
    char name[16];

    snprintf(name, sizeof(name), "sample_%u", slot);
    return bpf_object__find_program_by_name(loaded->obj, name);
}

int bpf_loader_load(const struct sampler_settings *settings)
{
    bpf_loader_release();
    libbpf_set_print(print_if_asked);
    loaded = sampler__open();
    if (!loaded)
        return negative_errno();

    loaded->rodata->settings = *settings;
    bpf_map__set_max_entries(loaded->maps.ring, settings->ring_size);
    for (unsigned slot = 0; slot < SAMPLER_SLOTS; slot++)
        bpf_program__set_autoload(slot_program(slot), slot < settings->slots);
    bpf_program__set_autoload(loaded->progs.leave_cpu, settings->off_cpu);
    bpf_program__set_autoload(loaded->progs.switch_threads, settings->off_cpu);
    bpf_program__set_autoload(loaded->progs.list_waits, settings->off_cpu);
    bpf_program__set_autoload(loaded->progs.find_sleepers, settings->off_cpu);
    if (!settings->off_cpu)
        bpf_map__set_max_entries(loaded->maps.sleeping_processes, 1);

    int r = sampler__load(loaded);
    if (r == 0)
        r = sampler__attach(loaded);
    if (r < 0)
        bpf_loader_release();
    else
        interpreter_use_map(bpf_map__fd(loaded->maps.interpreters));
    if (r == 0 && settings->off_cpu)
        sleepers_use((struct sleeper_parts){bpf_link__fd(loaded->links.list_waits),
                                            bpf_link__fd(loaded->links.find_sleepers),
                                            bpf_map__fd(loaded->maps.sleeping_processes)});
    return r;
}

static int part_fd(unsigned part)
{
    switch (part) {
    case SAMPLER_PART_RING:
        return bpf_map__fd(loaded->maps.ring);
    case SAMPLER_PART_COUNTERS:
        return bpf_map__fd(loaded->maps.bss);
    case SAMPLER_PART_SENT_CODES:
        return bpf_map__fd(loaded->maps.sent_codes);
    case SAMPLER_PART_LEAVE_CPU:
        return bpf_program__fd(loaded->progs.leave_cpu);
    case SAMPLER_PART_SWITCH_LINK:
        return loaded->links.switch_threads ? bpf_link__fd(loaded->links.switch_threads) : -1;
    default:
        return part < SAMPLER_SLOTS ? bpf_program__fd(slot_program(part)) : -1;
    }
}

int bpf_loader_part(unsigned part)
{
    int fd = loaded ? part_fd(part) : -1;

    if (fd < 0)
        return -ENOENT;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? negative_errno() : fd;
}

void bpf_loader_release(void)
{
    sampler__destroy(TAKE(loaded));
}
