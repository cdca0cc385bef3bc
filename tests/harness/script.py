"""Stores with exactly the stacks that a test names, imported from the text of perf script."""

from .store import Store

BINARIES = {"app": "/opt/app", "libc": "/lib/libc.so.6", "kernel": "[kernel.kallsyms]"}


def import_stacks(store_path, stacks):
    """Adds a run. `stacks` maps "main libc:read kernel:schedule" to a number of samples, of 1 ms each. A frame
    is in /opt/app unless it says otherwise, and one named ? has no name."""
    lines, addresses = [], {}
    for stack, samples in stacks.items():
        frames = []
        for frame in reversed(stack.split()):
            binary, _, name = frame.partition(":") if ":" in frame.replace("::", "") else ("app", "", frame)
            address = addresses.setdefault(frame, 0x1000 + 16 * len(addresses))
            address += 0xffffffff81000000 if binary == "kernel" else 0
            frames.append(f"\t{address:16x} {'[unknown]' if name == '?' else name} ({BINARIES.get(binary, binary)})\n")
        for _ in range(samples):
            lines.append(f"app 7/7 [000] {100 + len(lines) / 1000:.6f}: 1000000 cpu-clock:\n{''.join(frames)}\n")
    store = Store(store_path)
    store.ctl("import", "-", input="".join(lines))
    return store
