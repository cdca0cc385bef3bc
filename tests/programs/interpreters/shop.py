"""shop.py SCENE MILLISECONDS [wait]: spends that CPU time in Cart.total, by way of the scene and of C code."""

import os
import sys
import time


class Cart:
    def total(self, seconds):
        turns, start = 0, time.thread_time()
        while (turns := turns + 1) % 4096 or time.thread_time() < start + seconds / 2: pass  # noqa: E701 mark: first
        while (turns := turns + 1) % 4096 or time.thread_time() < start + seconds: pass  # noqa: E701 mark: second


def price(seconds):
    Cart().total(seconds)  # mark: price
    return 0


def checkout():
    sorted([int(sys.argv[2]) / 1000], key=price)  # mark: checkout


def plain():
    checkout()  # mark: plain


def work():
    checkout()  # mark: work
    done.release()


def thread():
    import _thread
    global done
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(work, ())
    done.acquire()


def inner():
    yield checkout()  # mark: inner


def outer():
    yield from inner()  # mark: outer


def generator():
    list(outer())  # mark: generator


async def handle():
    import asyncio
    await asyncio.sleep(0)
    checkout()  # mark: handle


async def serve():
    await handle()  # mark: serve


def coroutine():
    import asyncio
    asyncio.run(serve())  # mark: coroutine


def fork():
    if os.fork() == 0:
        checkout()  # mark: fork
        os._exit(0)
    os.wait()


def größe_価格():
    checkout()  # mark: unicode


def unicode():
    größe_価格()  # mark: to-unicode


def nap():
    time.sleep(0.01)  # mark: nap


def doze():
    time.sleep(0.03)  # mark: doze


def sleep():
    for _ in range(5):
        nap()
        doze()


if sys.argv[-1] == "wait":
    print("ready", flush=True)
    sys.stdin.read()
globals()[sys.argv[1]]()  # mark: main
