"""The stacks that the programs shop.py, shop.rb and shop.php have by their construction."""

from collections import Counter

from .interpreters import LOOPS, while_in

NATIVE = "native frames"
ANY = "whatever comes before"

# Each call is a function, and the mark of its line; a function of the interpreter's own has none.
ENDS = {
    "python": [("checkout", "checkout"), NATIVE, ("price", "price"), ("Cart.total", None)],
    "ruby": [("checkout", "checkout"), NATIVE, ("price", "price"), ("total", None)],
    "php": [("checkout", "checkout"), ("array_map", None), NATIVE, ("Cart::price", "price"), ("Cart->total", None)],
}
SCENES = {
    "python": {
        "plain": [("<module>", "main"), ("plain", "plain")],
        "thread": [("work", "work")],
        "generator": [("<module>", "main"), ("generator", "generator"), NATIVE, ("outer", "outer"), ANY,
                      ("inner", "inner")],
        "coroutine": [("<module>", "main"), ("coroutine", "coroutine"), ANY, ("serve", "serve"), ANY,
                      ("handle", "handle")],
        "fork": [("<module>", "main"), ("fork", "fork")],
        "unicode": [("<module>", "main"), ("unicode", "to-unicode"), ("größe_価格", "unicode")],
    },
    "ruby": {
        "plain": [("<main>", "main"), ("plain", "plain")],
        "thread": [("block in thread", "thread")],
        "fiber": [("block in fiber", "fiber")],
        "fork": [("<main>", "main"), ("forked", "fork")],
    },
    "php": {
        "plain": [("{main}", "main"), ("plain", "plain")],
        "generator": [("{main}", "main"), ("generator", "generator"), ("iterator_to_array", None), NATIVE,
                      ("outer", "outer"), ("inner", "inner")],
        "fiber": [("{main}", "main"), ("fiber", "fiber"), ("Fiber->start", None), NATIVE, ("plain", "plain")],
    },
}


def hot_function(interpreter):
    """Python has qualified names from 3.11."""
    return "total" if interpreter.kind == "python" and interpreter.release < (3, 11) else ENDS[interpreter.kind][-1][0]


def fault_of(sample, expected, lines, script, exact_gaps):
    """What is wrong with a sample's stack, or None."""
    if not sample.is_whole:
        return "truncated"
    if any(frame.name in LOOPS or frame.name.startswith("py::") or frame.binary == "[jit]" for frame in sample.frames):
        return "a call shows twice"

    frames, gap = list(sample.frames), None
    for index, item in enumerate(expected):
        if item in (NATIVE, ANY):
            gap = item
            continue
        name, mark = item
        skipped = 0
        while frames and (not frames[0].is_interpreted or (frames[0].file or "").startswith("<internal:") or
                          gap == ANY and frames[0].file != script):
            skipped += 1
            frames.pop(0)
        if not frames or frames[0].name != name:
            return f"{frames[0].name if frames else 'nothing'} in place of {name}"
        frame = frames.pop(0)
        if mark and (frame.file, frame.line) != (script, lines[mark]):
            return f"{name} is at {frame.file}:{frame.line}"
        if index > 0 and (not skipped if gap == NATIVE else skipped and not gap and exact_gaps):
            return f"{skipped} native frames before {name}"
        gap = None
    if any(frame.is_interpreted and frame.file for frame in frames):
        return "calls beyond the last"
    return None


def assert_scene(interpreter, samples, scene, at_least=150, script=None, leaf_lines=True, exact_gaps=True):
    """99% of the samples from the hot function's start to its end are right, and both its lines show."""
    hot = hot_function(interpreter)
    expected = [*SCENES[interpreter.kind][scene], *ENDS[interpreter.kind][:-1], (hot, None)]
    lines = {item[1]: interpreter.line(item[1]) for item in expected if item not in (NATIVE, ANY) and item[1]}
    samples = while_in(samples, hot)
    # Until 3.11, Python itself goes through C for every call.
    exact_gaps &= interpreter.kind != "python" or interpreter.release >= (3, 11)
    faults = Counter(fault_of(sample, expected, lines, str(script or interpreter.script("shop")), exact_gaps)
                     for sample in samples)
    assert len(samples) >= at_least and faults[None] >= 0.99 * len(samples), (faults, samples[len(samples) // 2])

    seen = Counter(frame.line for sample in samples for frame in sample.calls if frame.name == hot)
    first, second = seen[interpreter.line("first")], seen[interpreter.line("second")]
    if leaf_lines:
        assert first + second >= 0.99 * len(samples) and min(first, second) > 0.2 * len(samples), seen
    else:
        assert first + second + seen[None] >= 0.99 * len(samples), seen
