"""A program as a vendor ships it: stripped, with its debug file elsewhere."""

import shutil

from .commands import run

CHAIN = ("main", "handle_request", "digest", "mix")


class VendorProgram:
    def __init__(self, compile_program, folder, *flags, prepare=lambda debug_file: None):
        full = compile_program("vendord.c", *flags)
        for name in ("opt", "debug"):
            (folder / name).mkdir(parents=True)
        self.full, self.path, self.debug_file = full, folder / "opt/vendord", folder / "debug/vendord.debug"
        run("objcopy", "--only-keep-debug", full, self.debug_file)
        prepare(self.debug_file)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug_file}", full, self.path)

    def install_debug_file(self):
        """Where its debug link leads."""
        return shutil.move(shutil.copy(self.debug_file, self.path.with_name("partial")),
                           self.path.with_name(self.debug_file.name))


def unnamed(stacks):
    """The samples with a frame of the program that has no name."""
    return sum(count for stack, count in stacks.items() if any(frame.startswith("vendord+0x") for frame in stack))


def named(stacks):
    return stacks.through(*CHAIN).total()
