"""Looking up addresses with tests/tools/symbol_lookup, and finding addresses worth looking up."""

import json
import os
import re
import struct
from pathlib import Path

from .commands import BUILD, run
from .programs import marked_line


def look_up(binaries, addresses, prefix=(), **variables):
    """One result for each address in each binary. root=, urls= and cache= set the tool's variables."""
    environment = {**os.environ, **{f"LOOKUP_{name.upper()}": str(value) for name, value in variables.items()}}
    output = run(*prefix, BUILD / "tests/tools/symbol_lookup",
                 *(binaries if isinstance(binaries, list) else [binaries]),
                 input="".join(f"{address:x}\n" for address in addresses), env=environment).stdout
    return [json.loads(line) for line in output.splitlines()]


def sections(binary):
    """{name: (address, offset, size)}"""
    rows = re.findall(r"\] (\S+) +\S+ +([0-9a-f]{8,16}) (\w+) (\w+)", run("readelf", "-SW", binary).stdout)
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in rows}


def marked_address(binary, number=1):
    """An address within the instruction that has the constant 0x5eed0000 + number."""
    address, offset, size = sections(binary)[".text"]
    return address + Path(binary).read_bytes()[offset:offset + size].index(struct.pack("<I", 0x5eed0000 + number))


def at_mark(binary, number=1, **variables):
    return look_up(binary, [marked_address(binary, number)], **variables)[0]


def symbol_addresses(binary, *options):
    """{name: address}, for code."""
    rows = re.findall(r"^(\w+) [tTwWi] (.+)$", run("nm", *options, binary).stdout, re.MULTILINE)
    return {name: int(address, 16) for address, name in rows}


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary, check=False).stdout)[1]


def names(result):
    return [frame["name"] for frame in result["frames"]]


def chain(result):
    return [(frame["name"], Path(frame["file"] or "").name, frame["line"]) for frame in result["frames"]]


def marked_frame(name, source, mark):
    """What chain() gives for a line of a file in tests/programs/naming."""
    return name, source, marked_line(f"naming/{source}", mark)


INLINES = "naming/inlines.c"
# What chain() gives at that program's mark.
CHAIN = [marked_frame("innermost", "inlines.h", "innermost"), marked_frame("middle", "inlines.c", "middle"),
         marked_frame("outer", "inlines.c", "outer")]
