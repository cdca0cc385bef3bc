"""Sampling with a given backend, for tests of what every backend must get right."""

BACKENDS = ["perf", "bpf"]
FREQUENCY = 999

# The kinds of programs/odd_stacks.c that begin a fiber.
FIBER_STARTS = ["start_with_zero", "start_with_finisher", "start_with_call", "start_with_empty_tables"]


class Profiler:
    def __init__(self, backend, record, start_daemon):
        self.backend = backend
        self.options = ["--backend", backend, "--frequency", str(FREQUENCY)]
        self._record = record
        self._start_daemon = start_daemon

    def record(self, *command, **settings):
        """Gives the Store of one run."""
        return self._record(*command, options=self.options, **settings)

    def start(self, *options, **settings):
        """Gives a Daemon that has answered, and so has missed nothing that comes next."""
        daemon = self._start_daemon(*self.options, *options, **settings)
        daemon.status()
        return daemon


def problems(source, cause):
    """{binary: count} of one cause in `status`."""
    return {row["binary"]: row["count"] for row in source.status()["problems"] if row["cause"] == cause}


def assert_chain(stacks, *chain, at_least=50):
    """Every sample in the chain's last function has that chain and a whole stack, and there are enough."""
    inside = stacks.through(chain[-1])
    assert inside.total() >= at_least, stacks.most_common(5)
    assert inside == inside.through(*chain).whole()
