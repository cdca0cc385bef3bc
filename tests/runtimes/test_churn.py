"""Code that is generated and freed in a loop never gets the name, file or line of other code."""

import re
from collections import Counter

import pytest

from harness.interpreters import interpreters, samples_of

SAMPLES = 100_000


def verdict(interpreter, sample):
    """call_N is known by construction to run the code that the bits of N describe."""
    calls = sample.calls
    if any(not frame.file and frame.name.startswith("[") for frame in calls):
        return "unnamed"
    for caller, made in zip(calls, calls[1:]):
        number = re.fullmatch(r"call_(\d)", caller.name)
        if number and "/file_" in (made.file or ""):
            bits = int(number[1])
            name = "{main}" if interpreter.kind == "php" else f"a_function_that_was_made_{bits & 1}"
            is_right = (made.name == name and made.file.endswith(f"/file_{bits >> 1 & 1}") and
                        made.line != (2 if bits & 4 else 3))  # which is blank in this code, and the loop in the other
            return f"{made} under {caller.name}" if not is_right else "right" if made.line else "without a line"
    return "elsewhere"


@pytest.mark.parametrize("interpreter", interpreters(), ids=str)
def test_no_name_is_wrong(interpreter, record, folder):
    verdicts = Counter()
    while verdicts.total() < SAMPLES:
        store = record(*interpreter.command("churn", 3.5, folder), options=["--backend", "bpf", "--frequency", 15000])
        verdicts.update(verdict(interpreter, sample) for sample in samples_of(store))
    print(verdicts)
    assert set(verdicts) <= {"right", "without a line", "unnamed", "elsewhere"}, verdicts
    assert verdicts["right"] > 0.3 * SAMPLES and verdicts["unnamed"] < 0.01 * SAMPLES, verdicts
