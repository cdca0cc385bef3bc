"""Spends its time in outer_loop -> inner_loop, and then again in a forked child."""

import os
import time


def inner_loop():
    return sum(range(10000))


def outer_loop():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        inner_loop()


outer_loop()
if os.fork():
    os.wait()
else:
    outer_loop()
