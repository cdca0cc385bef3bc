/* Loading the sampler into the kernel. See host.h. */
#pragma once

#include "host/host.h"

int bpf_loader_load(const struct sampler_settings *settings);
int bpf_loader_part(unsigned part);
void bpf_loader_release(void);
