"""A mock of Pyroscope's push route that refuses whatever passes the real server's default limits."""

import json
import re
import threading
import time
import uuid

from .folded import Stacks
from .pprof import Profile, fields

RATE, BURST = 4_000_000, 2_000_000
IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def read_labels(series):
    pairs = [(label[1][0].decode(), label[2][0].decode()) for label in map(fields, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30
    assert IDENTIFIER.fullmatch(labels["__name__"]) and labels["service_name"]
    assert all(IDENTIFIER.fullmatch(name) and len(value.encode()) <= 2048 for name, value in pairs)
    assert {name for name in labels if name.startswith("__")} <= {"__name__", "__delta__"}
    return labels


def read_profile(labels, sample):
    profile = Profile(sample[1][0])
    profile.labels, profile.id = labels, uuid.UUID(sample[2][0].decode())
    assert profile.size <= 4 * 2**20 and 0 < len(profile.samples) <= 16000
    assert all(0 < len(frames) <= 1000 for frames, _ in profile.samples)
    assert all(len(text.encode()) <= 2048 for text in profile.strings)
    assert not any("-" in name for name in [*profile.types, profile.period_type])
    assert time.time() - 3600 < profile.time < time.time() + 600
    return profile


class Pyroscope:
    """Pass it to web_server(). fail(n) may give a status to answer request number n with, from 0."""

    def __init__(self, fail=lambda number: None):
        self.fail, self.profiles, self.violations, self.count = fail, [], [], 0
        self.most_series = 5000
        self.allowance, self.refilled, self.lock = BURST, time.monotonic(), threading.Lock()

    def __call__(self, request):
        arrival = time.monotonic()
        with self.lock:
            status, self.count = self.fail(self.count), self.count + 1
            message = f"as planned, for {request.headers['Authorization']}"
            try:
                status, message = (status, message) if status else self._accept(request, arrival)
            except (AssertionError, LookupError, ValueError) as violation:
                self.violations.append(violation)
                status, message = 400, repr(violation)
        request.reply(status, b"" if status == 200 else json.dumps({"code": "mock", "message": message}).encode())

    def _accept(self, request, arrival):
        assert request.path == "/push.v1.PusherService/Push"
        assert request.headers["Content-Type"] == "application/proto"
        profiles = [read_profile(read_labels(series), fields(sample))
                    for series in map(fields, fields(request.body)[1]) for sample in series[2]]
        self.allowance = min(BURST, self.allowance + (arrival - self.refilled) * RATE)
        self.allowance, self.refilled = self.allowance - sum(profile.size for profile in profiles), arrival
        assert profiles and self.allowance >= 0

        # Each series is taken or refused by itself.
        series = [*dict.fromkeys(repr(profile.labels) for profile in self.profiles + profiles)][:self.most_series]
        taken = [profile for profile in profiles if repr(profile.labels) in series]
        everything = self.profiles + taken
        assert len({profile.id for profile in everything}) == len(everything)
        assert len({(*each.labels.items(), round(each.time, 3)) for each in everything}) == len(everything)
        self.profiles = everything
        return (200, "") if taken == profiles else (429, f"Maximum active series limit exceeded ({len(series)})")

    def stacks(self, **labels):
        total = Stacks()
        for profile in self.profiles:
            if labels.items() <= profile.labels.items():
                total.update(profile.stacks())
        return total
