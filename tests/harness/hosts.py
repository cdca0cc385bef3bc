"""Daemons that ship to ClickHouse. Each is a host of its own, with its own store."""

import shutil

from .clickhouse import PASSWORD, USER
from .commands import wait_until
from .daemon import Daemon
from .programs import start_program


class Hosts:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.credentials = folder / "credentials"
        self.credentials.write_text(f"{USER}:{PASSWORD}\n")

    def start(self, name, url, *options, window="1s", **settings):
        """Starting one name again restarts that host."""
        (self.folder / name).mkdir(exist_ok=True)
        shipping = ["--clickhouse", url, "--clickhouse-credentials", self.credentials, "--ship-window", window]
        return self.stack.enter_context(
            Daemon(self.folder / name, "--label", f"host={name}", *shipping, *options, **settings))

    def sample(self, name, url, command, *options, **settings):
        """Gives a daemon and the program that it samples, which waits to begin."""
        program = self.stack.enter_context(start_program(*command, "wait"))
        return self.start(name, url, "--pid", program.pid, "--frequency", 499, *options, **settings), program

    def serve(self, name, url, store, *options, **settings):
        """A host that has a copy of a sealed store to ship."""
        shutil.copytree(store.path, self.folder / name / "store")
        return self.start(name, url, "--no-collect", *options, **settings)

    @staticmethod
    def shipping(daemon):
        [state] = daemon.status()["shipping"]
        return state

    def failure(self, daemon):
        return wait_until(lambda: self.shipping(daemon)["last_error"], "shipping to fail")

    def wait_until_shipped(self, daemon):
        """For a daemon that began with nothing shipped, and takes no more samples."""
        stored = daemon.status()["samples"]["stored"]
        assert stored > 0
        wait_until(lambda: self.shipping(daemon)["samples"] >= stored and not self.shipping(daemon)["lag_seconds"],
                   "the samples to be shipped")

    @staticmethod
    def wait_until_reported(daemon):
        """For the first coverage to arrive. That of all sealed segments goes at once."""
        wait_until(lambda: list(daemon.store.glob("*.coverage")), "coverage to be shipped")
