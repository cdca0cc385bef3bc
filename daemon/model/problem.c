#include "model/problem.h"

#include "base/text.h"

static const struct problem_description descriptions[PROBLEM_COUNT] = {
    [PROBLEM_NONE] = {"none", PROBLEM_KIND_OTHER, "", ""},

    [PROBLEM_RING_FULL] = {"ring-full", PROBLEM_KIND_LOST, "the kernel's buffer filled before it was read",
                           "lower the frequency, or give the daemon more CPU time"},
    [PROBLEM_SHORT_THREADS] =
        {"short-threads", PROBLEM_KIND_LOST,
         "sampling by pid misses the time of threads and children that end between two samples",
         "as root, sample with --cgroup, the whole host, or record -- COMMAND; or raise the frequency"},
    [PROBLEM_STORE_FAILED] = {"store-failed", PROBLEM_KIND_LOST, "the store could not be written",
                              "free some space, or check the disk; the log has the error"},
    [PROBLEM_OVERLOAD] = {"overload", PROBLEM_KIND_LOST, "the store fell too far behind",
                          "lower the frequency, or move the store to a faster disk"},
    [PROBLEM_HEAP_DROPPED] = {"heap-dropped", PROBLEM_KIND_LOST,
                              "a process allocated or freed faster than the daemon read its records",
                              "raise PERFCONV_HEAP_INTERVAL for it, or heap-rate for the daemon"},
    [PROBLEM_HEAP_LIMIT] = {"heap-limit", PROBLEM_KIND_LOST,
                            "a user's sampled blocks and their stacks took all the memory that they may",
                            "raise PERFCONV_HEAP_INTERVAL for its processes"},

    [PROBLEM_STACK_COPY_SHORT] =
        {"stack-copy-short", PROBLEM_KIND_TRUNCATED, "the stack goes on beyond the part that was copied",
         "the bpf backend copies up to 1 MiB, and perf 64 KiB; of a coroutine's stack, both 64 KiB"},
    [PROBLEM_STACK_TOO_DEEP] = {"stack-too-deep", PROBLEM_KIND_TRUNCATED,
                                "the stack has more frames than are kept",
                                "none; the innermost frames are kept"},
    [PROBLEM_NO_UNWIND_RULES] = {"no-unwind-rules", PROBLEM_KIND_TRUNCATED,
                                 "the code has neither unwind tables nor a frame pointer",
                                 "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer; "
                                 "run Java with -XX:+PreserveFramePointer"},
    [PROBLEM_BAD_UNWIND_RULES] = {"bad-unwind-rules", PROBLEM_KIND_TRUNCATED,
                                  "the unwind tables are malformed, or lead nowhere",
                                  "check the file's .eh_frame; assembly code needs .cfi directives"},
    [PROBLEM_UNMAPPED_CODE] = {"unmapped-code", PROBLEM_KIND_TRUNCATED,
                               "the address is in no mapping that was seen",
                               "none; this happens to processes that end as sampling begins"},
    [PROBLEM_MAPPINGS_IN_DOUBT] = {"mappings-in-doubt", PROBLEM_KIND_TRUNCATED,
                                   "news of mappings was missed, so it is not known which code was there",
                                   "give the daemon more CPU time"},
    [PROBLEM_NO_USER_STACK] = {"no-user-stack", PROBLEM_KIND_TRUNCATED,
                               "the sample has no user stack that can be unwound",
                               "none; only stacks of x86 and arm64 programs are unwound from copies"},
    [PROBLEM_CALLER_UNKNOWN] =
        {"caller-unknown", PROBLEM_KIND_TRUNCATED,
         "generated code may not have had a frame at that moment, which hides its caller",
         "the bpf backend copies the code, and finds most such callers of CPU samples"},

    [PROBLEM_WAIT_NOT_CAPTURED] =
        {"wait-not-captured", PROBLEM_KIND_TRUNCATED,
         "threads blocked in more new places a second than are captured",
         "narrow the scope with --pid or --cgroup; the time is counted all the same"},
    [PROBLEM_NO_FRAME_POINTER] = {"no-frame-pointer", PROBLEM_KIND_TRUNCATED,
                                  "the recorded chain meets code that keeps no frame pointer",
                                  "use perfconvctl record, or perf record --call-graph dwarf"},
    [PROBLEM_PERF_DEPTH_LIMIT] = {"perf-depth-limit", PROBLEM_KIND_TRUNCATED,
                                  "the recorded chain is as long as perf allows",
                                  "use perfconvctl record, or raise kernel.perf_event_max_stack"},
    [PROBLEM_RUNTIME_CHAIN_BROKEN] =
        {"runtime-chain-broken", PROBLEM_KIND_TRUNCATED,
         "an interpreter's chain of calls was being changed, was swapped out, or was damaged",
         "none, if it is a small share of the program's samples"},
    [PROBLEM_JVM_FRAME_UNKNOWN] =
        {"jvm-frame-unknown", PROBLEM_KIND_TRUNCATED,
         "the JVM was between two frames, or in a stub whose caller could not be told",
         "none, if it is a small share of the program's samples"},
    [PROBLEM_JVM_CODE_UNPROVEN] =
        {"jvm-code-unproven", PROBLEM_KIND_TRUNCATED,
         "the JVM freed code, exited or did not answer between the sample and the reading of its code",
         "give the daemon more CPU time; do not force collections, nor pass -XX:-UsePerfData"},

    [PROBLEM_NO_SYMBOL] = {"no-symbol", PROBLEM_KIND_UNNAMED, "the file is stripped",
                           "install its debug package (NAME-dbgsym on Debian), or set debuginfod; then run "
                           "`perfconvctl symbolize`"},
    [PROBLEM_FILE_UNAVAILABLE] = {"file-unavailable", PROBLEM_KIND_UNNAMED,
                                  "the file was gone, changed or out of reach",
                                  "run the daemon with privilege; for a recording, pass --symfs"},
    [PROBLEM_FILE_NOT_ANSWERING] = {"file-not-answering", PROBLEM_KIND_UNNAMED,
                                    "the file's file system did not answer in time",
                                    "check its server; the file is tried again while it is in use"},
    [PROBLEM_OUT_OF_DESCRIPTORS] = {"out-of-descriptors", PROBLEM_KIND_UNNAMED,
                                    "the daemon had no file descriptor left for the file",
                                    "raise `ulimit -Hn`, or LimitNOFILE in the daemon's unit"},
    [PROBLEM_FILE_MALFORMED] = {"file-malformed", PROBLEM_KIND_UNNAMED, "the file is not a valid ELF file",
                                "rebuild or reinstall it"},
    [PROBLEM_FILE_SET_ASIDE] =
        {"file-set-aside", PROBLEM_KIND_UNNAMED, "the daemon crashed or hung while reading the file",
         "please report it, with the file; it is tried again when it changes or the daemon is restarted"},
    [PROBLEM_NO_JIT_MAP] = {"no-jit-map", PROBLEM_KIND_UNNAMED, "the runtime did not name its generated code",
                            "node without BPF: --perf-basic-prof; .NET: DOTNET_PerfMapEnabled=3; "
                            "for a JVM that is not read, "
                            "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    [PROBLEM_JIT_NAME_AMBIGUOUS] = {"jit-name-ambiguous", PROBLEM_KIND_UNNAMED,
                                    "generated code was replaced at about the time of the sample",
                                    "have the runtime write jitdump, which has times: node --perf-prof"},
    [PROBLEM_KERNEL_HIDDEN] = {"kernel-hidden", PROBLEM_KIND_UNNAMED, "the kernel's symbols are not readable",
                               "grant CAP_SYSLOG, and keep kernel.kptr_restrict below 2"},
    [PROBLEM_NAMING_OVERLOAD] = {"naming-overload", PROBLEM_KIND_UNNAMED,
                                 "new addresses came faster than they could be named",
                                 "lower the frequency, or give the daemon more CPU time"},
    [PROBLEM_KERNEL_UNAVAILABLE] =
        {"kernel-unavailable", PROBLEM_KIND_UNNAMED, "the symbols of the recorded kernel are not here",
         "import it where it was recorded, or unpack its `perf archive` in ~/.debug"},
    [PROBLEM_UNNAMED_BY_PERF] = {"unnamed-by-perf", PROBLEM_KIND_UNNAMED, "the text gives no name",
                                 "give perf script -F the sym field, or import perf.data itself"},
    [PROBLEM_JVM_METHOD_UNPROVEN] =
        {"jvm-method-unproven", PROBLEM_KIND_UNNAMED,
         "the JVM unloaded classes, exited or did not answer between the sample and the reading of a name",
         "give the daemon more CPU time; do not force collections, nor pass -XX:-UsePerfData"},
    [PROBLEM_INTERPRETER_STRIPPED] =
        {"interpreter-stripped", PROBLEM_KIND_UNNAMED, "the interpreter's own C functions have no symbols",
         "none is needed for the functions of the program that it runs, which are read from its memory"},
    [PROBLEM_RUNTIME_NAME_UNREAD] =
        {"runtime-name-unread", PROBLEM_KIND_UNNAMED,
         "the name of an interpreted function was not in memory, or there was no room to send it",
         "none; it is tried again with each sample"},

    [PROBLEM_THROTTLED] = {"throttled", PROBLEM_KIND_OTHER, "the kernel paused an event that fired too often",
                           "lower the frequency, or raise kernel.perf_event_max_sample_rate"},
    [PROBLEM_PROCESS_RECORDS_LOST] = {"process-records-lost", PROBLEM_KIND_OTHER,
                                      "news of mappings and processes was lost, and /proc was read again",
                                      "give the daemon more CPU time"},
    [PROBLEM_DEBUG_DATA_MALFORMED] = {"debug-data-malformed", PROBLEM_KIND_OTHER,
                                      "the file's debug data is damaged, so lines may be missing",
                                      "rebuild or reinstall it"},
    [PROBLEM_JIT_MAP_MALFORMED] = {"jit-map-malformed", PROBLEM_KIND_OTHER,
                                   "entries of a perf map or jitdump file were not understood",
                                   "check the runtime that writes it"},
    [PROBLEM_JIT_MAP_REFUSED] = {"jit-map-refused", PROBLEM_KIND_OTHER,
                                 "a perf map or jitdump file is a link, a special file or another user's",
                                 "remove it, and restart the program"},
    [PROBLEM_JIT_MAP_TOO_LARGE] = {"jit-map-too-large", PROBLEM_KIND_OTHER,
                                   "the oldest names of generated code were forgotten to save memory",
                                   "have the runtime name less: node --perf-basic-prof-only-functions"},
    [PROBLEM_LABEL_REFUSED] = {"label-refused", PROBLEM_KIND_OTHER,
                               "entries of PERFCONV_LABELS were left out",
                               "give at most 8 of KEY=VALUE, each of at most 256 bytes, with keys of "
                               "letters, digits and _.- that are not perfconv's own"},
    [PROBLEM_LABELS_UNREAD] = {"labels-unread", PROBLEM_KIND_OTHER,
                               "programs that a process with labels started have none, since they were gone "
                               "before theirs could be read",
                               "select short programs with --unit or --cgroup"},
    [PROBLEM_HEAP_REFUSED] =
        {"heap-refused", PROBLEM_KIND_OTHER,
         "a process was turned away from the heap socket, or sent what was not understood",
         "preload the library of this version, into at most 256 processes of a user"},
    [PROBLEM_RUNTIME_UNKNOWN] =
        {"runtime-unknown", PROBLEM_KIND_OTHER,
         "samples have only native frames, since this version or build of the interpreter is not known",
         "run a release that this version of perfconv lists in runtimes.md, or upgrade perfconv"},
    [PROBLEM_NODE_INLINING_UNKNOWN] = {"node-inlining-unknown", PROBLEM_KIND_OTHER,
                                       "samples may lack their innermost function, since Node's Maglev "
                                       "compiler inlined it and left no record",
                                       "run Node 25 or later, or node --no-maglev-inlining"},
    [PROBLEM_RUNTIME_NEEDS_BPF] = {"runtime-needs-bpf", PROBLEM_KIND_OTHER,
                                   "samples have only native frames, since an interpreter's frames need BPF",
                                   "run as root, with --backend bpf"},
    [PROBLEM_RUNTIME_NOT_READ] =
        {"runtime-not-read", PROBLEM_KIND_OTHER,
         "samples have only native frames, since they came before the interpreter was found, or not through "
         "BPF",
         "none for a program's first moments, tracepoints and precise events; else grant CAP_SYS_PTRACE"},
    [PROBLEM_JVM_UNKNOWN] =
        {"jvm-unknown", PROBLEM_KIND_OTHER,
         "Java's methods were not read, since this version of the JVM is not known or keeps no counters",
         "run Java 11, 17, 21 or 25 on x86-64, with Shenandoah without -XX:-UsePerfData; or see runtimes.md "
         "for perf maps"},
    [PROBLEM_JVM_NOT_READ] = {"jvm-not-read", PROBLEM_KIND_OTHER,
                              "Java's methods were not read, since the JVM was only starting or its memory "
                              "is closed to the daemon",
                              "none for a program's first moments; else grant CAP_SYS_PTRACE"},
    [PROBLEM_JVM_LEAF_APPROXIMATE] =
        {"jvm-leaf-approximate", PROBLEM_KIND_OTHER,
         "the innermost line and inlined methods are those of the next call or safepoint; callers are exact",
         "run Java with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"},
    [PROBLEM_JVM_FRAMES_PARKED] =
        {"jvm-frames-parked", PROBLEM_KIND_OTHER,
         "a virtual thread's outer frames were still in the heap, and show as [parked frames]",
         "none; the JVM brings them back only as their callees return"},
};

const struct problem_description *problem_describe(enum problem problem)
{
    return &descriptions[problem];
}

enum problem problem_from_name(const char *name)
{
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        if (text_equal(descriptions[problem].name, name))
            return problem;
    return PROBLEM_NONE;
}
