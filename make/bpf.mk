# The BPF sampler, which the daemon embeds as a skeleton.
BPF_CC ?= clang
# Ubuntu's is a wrapper that wants the running kernel's own, though any will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) $(shell command -v bpftool) /usr/sbin/bpftool)
BPF_FLAGS := -target bpf -std=gnu17 -D__$(MACHINE)__ -I. $(filter-out -D% -W%,$(CPPFLAGS)) $(if $(SYSROOT),--sysroot=$(SYSROOT)) \
	-idirafter $(SYSROOT)/usr/include/$(MACHINE)-linux-gnu
SKELETON := $(BUILD)/bpf/sampler.skel.h

$(BUILD)/bpf/sampler.bpf.o: bpf/sampler.bpf.c $(wildcard bpf/*.h bpf/*/*.h)
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -Wall -Wextra $(filter -Werror,$(WARNINGS)) -O2 -g -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(SKELETON): $(BUILD)/bpf/sampler.bpf.o
	$(BPFTOOL) gen skeleton $< name sampler >$@

$(BUILD)/daemon/host/bpf_loader.o: $(SKELETON)
