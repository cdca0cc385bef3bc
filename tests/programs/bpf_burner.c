/* bpf_burner MILLISECONDS [wait]: loads a BPF program named burner, attached to nothing, and has the kernel
 * run it on a packet of zeroes. */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "workload.h"

#define INSTRUCTIONS 2000

int main(int argc, char **argv)
{
    static struct bpf_insn code[INSTRUCTIONS];
    static char packet[64];
    long milliseconds = workload_begin(argc, argv);

    code[0] =
        (struct bpf_insn){.code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_1}; /* r0 = its length */
    for (int i = 1; i < INSTRUCTIONS - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_X}; /* r0 *= r0 */
    code[INSTRUCTIONS - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};

    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = INSTRUCTIONS, .prog_name = "burner"};
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "MIT";

    static union bpf_attr test = {.test = {.data_size_in = sizeof(packet), .repeat = 1000}};
    test.test.data_in = (uintptr_t)packet;
    test.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)) < 0) {
            perror("bpf");
            return 1;
        }
    return 0;
}
