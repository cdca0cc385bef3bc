/* Each program here is compiled against an interpreter's headers, with its version as VERSION and each
 * numeric constant of its file in bpf/interpreters/ as OUR_NAME. It prints the name of each fact, our value,
 * and theirs. */
#include <stddef.h>
#include <stdio.h>

#include "host/interpreter/layouts.h"

#define COMPARE_WITH(ours, theirs) printf("%s %ld %ld\n", #ours, (long)(ours), (long)(theirs))
#define OFFSET(ours, type, field) COMPARE_WITH(ours, offsetof(type, field))
