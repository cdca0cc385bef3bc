"""churn.py SECONDS: makes, runs and frees functions of one shape, so that they take each other's addresses.

call_N calls the one whose name, file and line are given by the three bits of N."""

import sys
import time


def make(number):
    before, after = ("\n", "") if number & 4 else ("", "\n")
    source = (f"def a_function_that_was_made_{number & 1}(n):\n"
              f"{before} while n: n -= 1\n{after} return n\n")
    names = {}
    exec(compile(source, f"/a/folder/of/made/code/file_{number >> 1 & 1}", "exec"), {}, names)
    return names.popitem()[1]


for number in range(8):
    exec(f"def call_{number}(): make({number})(5000)")
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    for number in (0, 1, 3, 2, 6, 7, 5, 4):  # one bit changes at a time
        globals()[f"call_{number}"]()
