"""scribble.py loop|link|name: damages its own frame or code while it spins. The offsets are Python 3.11's to 3.13's."""

import ctypes
import sys
import time

WILD = 0x123456789000
PREVIOUS_FRAME = 48 if sys.version_info < (3, 12) else 8


def word(address):
    return ctypes.c_uint64.from_address(address)


def damaged():
    frame = word(id(sys._getframe()) + 24).value
    target, value = {"loop": (word(frame + PREVIOUS_FRAME), frame), "link": (word(frame + PREVIOUS_FRAME), WILD),
                     "name": (word(id(damaged.__code__) + 128), WILD)}[sys.argv[1]]
    saved, target.value = target.value, value
    end = time.process_time() + 0.2
    while time.process_time() < end:
        pass
    target.value = saved


damaged()
