"""The three services of docs/walkthrough.md under one collecting daemon: first healthy, and then each in trouble."""

import os
import shutil
import socket
import threading
import time

from .commands import run, wait_until
from .daemon import Daemon
from .folded import Stacks
from .programs import PROGRAMS, start_program
from .requirements import require
from .waits import let_pass

SOURCES = PROGRAMS / "incidents"

# The guilty lines.
SEARCH, LOCK, SLOW_CALL, HANG = ('if item["sku"] not in seen:', "pthread_mutex_lock(&ledger_lock);", "audit(amount);",
                                 "return relay.recv(512)")


class Peer:
    """The far end of a service's socket, which is not sampled. It echoes after `delay` seconds, or if None never."""

    def __init__(self, stack):
        self.own_end, self.service_end = (stack.enter_context(end) for end in socket.socketpair())
        self.delay, self.delayed = 0, threading.Event()
        thread = threading.Thread(target=self._echo)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self.service_end.shutdown, socket.SHUT_WR)

    def _echo(self):
        while message := self.own_end.recv(512):
            if (delay := self.delay) != 0:
                self.delayed.set()
            if delay is not None:
                time.sleep(delay)
                self.own_end.sendall(message)

    def slow_down(self, delay):
        self.delay = delay
        wait_until(self.delayed.is_set, "the service's next request")


class Incidents:
    """`healthy` and `troubled` are stretches of time, each as its start and its length. The trouble goes on.

    The daemon keeps to `folder`, and the services and their sources are put under `code`."""

    def __init__(self, folder, code, cgroup, stack, *options):
        require("/usr/bin/python3")
        self.code, self.cgroup, self.stack = code, cgroup, stack
        self._install()
        self.daemon = stack.enter_context(Daemon(folder, "--cgroup", cgroup, "--off-cpu", *options))
        self.auditor, self.relay = Peer(stack), Peer(stack)
        self.shop = self._start_shop("1.4")
        self._start("ledger/ledger", stdin=self.auditor.service_end)
        self._start("mailer/mailer", stdin=self.relay.service_end)
        for function in "serve", "next_customer", "next_message":
            wait_until(lambda: self.samples("--event", "off-cpu", "--through", function), f"{function} to run")
        self.healthy = self.troubled = None

    def _install(self):
        for name, folder in ("shop", "shop/1.4"), ("shop", "shop/1.5"), ("mailer", "mailer"), ("ledger.c", "ledger"):
            (self.code / folder).mkdir(parents=True)
            shutil.copy(SOURCES / name, self.code / folder)
        newer = self.code / "shop/1.5/shop"
        newer.write_text(newer.read_text().replace("set()", "[]").replace("seen.add", "seen.append"))
        run(require("gcc"), "-g", "-pthread", self.code / "ledger/ledger.c", "-o", self.code / "ledger/ledger")

    def _start(self, path, **settings):
        return self.stack.enter_context(start_program(self.code / path, cgroup=self.cgroup, **settings))

    def _start_shop(self, version):
        return self._start(f"shop/{version}/shop", env={**os.environ, "PERFCONV_LABELS": f"version={version}"})

    def samples(self, *selection):
        result = self.daemon.ctl("export", "--format", "folded", *selection, check=False)
        return Stacks.parse(result.stdout).total()

    def _watch(self, seconds, version, least_samples):
        start, selection = let_pass(seconds), ("--label", f"version={version}", "--through", "drop_repeats")
        wait_until(lambda: self.samples(*selection) >= least_samples, f"samples of the shop's version {version}")
        return start, time.time() - start

    def play(self, seconds=1.5):
        self.healthy = self._watch(seconds, "1.4", 10)
        self.shop.kill()
        self.shop = self._start_shop("1.5")
        self.auditor.slow_down(0.05)
        self.relay.slow_down(None)
        self.troubled = self._watch(seconds, "1.5", 200)
        return self
