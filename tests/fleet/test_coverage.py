"""What --fleet makes of hosts that were not always sampling, lost samples, or had two daemons."""

import itertools
import json
import shutil
import time

import pytest

from harness import ROOT, Store, wait_until
from harness.answers import get
from harness.replay import label_threads_in_turn, replay, sealed, sql

MINUTE = 60
# An hour that ends at a midnight, so that every span around it has two days.
START = (int(time.time()) // 86400 - 1) * 86400 - 3600


def at(minute):
    return f"@{START + int(minute * MINUTE)}"


def span(first, last):
    return "--since", at(first), "--until", at(last)


class Fleet:
    """Made-up hosts that keep two CPUs busy whenever they are sampling."""

    def __init__(self, folder, hosts, shards):
        self.folder, self.hosts, self.urls = folder, hosts, itertools.cycle(shard.url for shard in shards)
        self.daemon = hosts.start("reader", shards[0].url, "--no-collect")

    def make(self, host, *stretches, seed=1, options=()):
        """Each stretch is a daemon's life, from one minute to another."""
        for first, last in stretches:
            store = replay(self.folder / f"{host}.store", "--host", host, "--start", at(first), "--duration",
                           f"{round((last - first) * MINUTE)}s", "--cpus", 2, "--frequency", 10, "--processes", 4,
                           "--programs", 2, "--stacks", 10, "--tick", "10s", "--seed", seed, *options)
        return store

    def ship(self, store):
        daemon = self.hosts.serve(store.path.stem, next(self.urls), store, window="10s")
        self.hosts.wait_until_reported(daemon)
        daemon.stop()
        return store

    def add(self, host, *stretches, **settings):
        return self.ship(self.make(host, *stretches, **settings))

    def ask(self, *arguments):
        """Gives the JSON, and the notes."""
        result = self.daemon.ctl(*arguments, "--fleet", "--json")
        return json.loads(result.stdout), result.stderr

    def timeline(self, first, last):
        return json.loads(get(self.daemon, f"/v1/timeline?fleet&since={at(first)}&until={at(last)}"))


@pytest.fixture
def fleet(folder, hosts, shards):
    return Fleet(folder, hosts, shards)


def near(value):
    return pytest.approx(value, rel=0.005)


def cores_by_host(top):
    return {row["name"]: row["self_cores"] for row in top["rows"]}


def label(store, version, *positions):
    for position in positions:
        sql(sealed(store.path)[position], f"INSERT INTO labels VALUES ('version', '{version}')")


def test_one_host_with_a_gap_answers_as_it_does_itself(fleet):
    store = fleet.add("a", (0, 10), (50, 120))
    for selection in (span(0, 60), span(30, 90), span(5, 30), span(60, 120), ["--all"]):
        top, notes = fleet.ask("top", *selection)
        local = json.loads(store.ctl("top", "--json", *selection).stdout)
        assert (top["cost"], top["covered"], top["cores"]) == (local["cost"], near(local["covered"]), near(2))
        assert "scaled" not in notes and "unknown" not in notes
    assert "not sampling for 40 min" in fleet.ask("top", *span(0, 60))[1]
    assert "not sampling for 20 min" in fleet.ask("top", *span(30, 90))[1]
    assert "not sampling" not in fleet.ask("top", *span(60, 120))[1]
    assert fleet.timeline(0, 60)["gaps"] == json.loads(get(
        fleet.hosts.start("a", next(fleet.urls), "--no-collect"), f"/v1/timeline?since={at(0)}&until={at(60)}"))["gaps"]
    fleet.daemon.ctl("diff", "--fleet", "--per", "second", "--base", " ".join(span(0, 60)), *span(60, 120),
                     "--fail-above", 10)


def test_each_host_has_its_true_cores_whatever_the_gaps_of_the_others(fleet):
    stores = [fleet.add("whole", (0, 120)), fleet.add("gappy", (0, 10), (50, 120), seed=2),
              fleet.add("other", (0, 30), (45, 120), seed=3)]
    top, notes = fleet.ask("top", "--by", "host", *span(0, 60))
    assert cores_by_host(top) == {"whole": near(2), "gappy": near(2), "other": near(2)}
    assert (top["cores"], top["covered"], top["lost"]) == (near(6), near(3600), 0)
    assert "those of 2 hosts" in notes and "whole" not in notes
    assert fleet.ask("top", *span(0, 60))[0]["cores"] == near(6)

    diff, _ = fleet.ask("diff", "--per", "second", "--drift", 0, "--base", " ".join(span(0, 60)), *span(60, 120))
    assert {row[cost]["verdict"] for row in diff["rows"] for cost in ("self", "total")} == {"noise"}

    # An export has no rates, and holds only what was sampled.
    assert fleet.daemon.folded("--fleet", *span(0, 60)).total() == \
        sum(store.folded(*span(0, 60)).total() for store in stores)
    assert "too low for 2 hosts" in fleet.daemon.ctl("export", "--format", "folded", "--fleet", *span(0, 60)).stderr


def test_a_host_that_hardly_sampled_is_not_scaled_beyond_reason(fleet):
    fleet.add("whole", (0, 60))
    fleet.add("rare", (0, 1), (59, 60))
    top, notes = fleet.ask("top", "--by", "host", *span(0, 60))
    assert cores_by_host(top) == {"whole": near(2), "rare": near(2 * 20 / 60)}
    assert "too low for the host rare" in notes


def test_a_host_that_replaces_another_does_not_double_the_cores(fleet):
    fleet.add("old", (0, 30))
    fleet.add("new", (30, 60))
    top, notes = fleet.ask("top", *span(0, 60))
    assert (top["cores"], top["covered"]) == (near(2), near(3600))
    assert "only a part of the span has reports from 2 hosts" in notes


def test_time_with_other_labels_is_no_gap(fleet):
    store = fleet.make("a", (0, 10), (10, 40), (40, 50))
    label(store, 1, 0, 2)
    label(store, 2, 1)
    fleet.ship(store)
    other = fleet.make("b", (0, 50))
    label(other, 1, 0)
    fleet.ship(other)

    top, notes = fleet.ask("top", "--by", "host", "--label", "version=1", *span(0, 50))
    assert cores_by_host(top) == {"a": near(2 * 20 / 50), "b": near(2)} and "scaled" not in notes
    top, _ = fleet.ask("top", "--label", "version=2", *span(0, 50))
    assert (top["cores"], top["covered"]) == (near(2), near(30 * MINUTE))


def test_the_labels_of_threads_select_as_on_the_host_and_leave_its_coverage_whole(fleet):
    store = fleet.make("a", (0, 5), (15, 20))
    label_threads_in_turn(store, *({"cgroup": f"/{name}", "unit": f"{name}.service", "container": name, "team": name}
                                   for name in ("red", "blue")))
    fleet.ship(store)
    for selection in (["--cgroup", "/red"], ["--unit", "blue"], ["--label", "team=red"], ["--label", "container=blue"]):
        local = store.folded("--all", *selection)
        assert fleet.daemon.folded("--fleet", "--all", *selection) == local
        assert 0 < local.total() < store.folded("--all").total()
        assert fleet.ask("top", "--all", *selection)[0]["covered"] == near(10 * MINUTE)

    rows = fleet.daemon.list("processes", "--fleet", "--all", "--label", "team=red")
    assert {(row["cgroup"], row["unit"], row["container"], row["labels"]["team"]) for row in rows} == \
        {("/red", "red.service", "red", "red")}


def test_days_of_idling_are_covered(fleet):
    fleet.add("a", (-3 * 1440, -3 * 1440 + 1), options=["--idle", "3d", "--tick", "1m"])
    fleet.add("a2", (1, 11), options=["--host", "a"])
    top, notes = fleet.ask("top", *span(-9, 11))
    assert (top["cores"], top["covered"]) == (near(1), near(20 * MINUTE))
    assert "not sampling" not in notes


def test_losses_are_counted_once_however_often_they_are_sent(fleet, shards):
    for shard in shards:
        shard.query("SYSTEM STOP MERGES")
    for host in ("a", "b"):
        store = fleet.make(host, (40, 80))
        [segment] = sealed(store.path)
        for minute, event, count in [(5, "", 100), (25, "cpu-clock", 20), (26, "heap", 3)]:
            sql(segment, f"""INSERT INTO losses SELECT {minute}, 'overload', '{event}', covered_since + {minute} * 60e9,
                             covered_since + {minute} * 60e9 + 1e9, {count} FROM segment""")
        sql(segment, "UPDATE segment SET lost = 123")
        fleet.ship(store)
    for marks in fleet.folder.glob("b/store/clickhouse-*"):
        marks.unlink()
    fleet.hosts.wait_until_reported(fleet.hosts.start("b", shards[1].url, "--no-collect", window="10s"))
    count = "SELECT count() FROM perfconv.coverage"
    assert shards[0].number(count) > shards[0].number(f"{count} FINAL") == 4  # two days of each

    top, notes = fleet.ask("top", "--all")
    assert (top["lost"], top["cores"]) == (240, near(4)) and "240 samples were lost in this time (overload)" in notes
    assert fleet.ask("top", *span(60, 80))[0]["lost"] == 40
    assert fleet.ask("top", "--label", "host=a", *span(40, 60))[0]["lost"] == 100
    assert fleet.ask("top", *span(70, 80))[0]["lost"] == 0


def test_coverage_expires_with_its_samples(fleet, shards):
    fleet.add("old", (-40 * 1440, -40 * 1440 + 1))
    fleet.add("new", (0, 1))
    for shard in shards:
        for statement in shard.query((ROOT / "schema/fleet-expire.sql").read_text()).splitlines():
            shard.query(statement)
    assert shards[0].query("SELECT DISTINCT host FROM perfconv.coverage") == "new"


def test_a_live_host_is_covered_as_far_as_its_samples_have_come(server, hosts, compile_program):
    daemon, program = hosts.sample("a", server.url, [compile_program("three_to_one.c"), 2500])
    program.finish()
    hosts.wait_until_shipped(daemon)

    def top():
        result = daemon.ctl("top", "--fleet", "--json", "--since", "10m")
        return "unknown" not in result.stderr and json.loads(result.stdout)

    answer = wait_until(top, "the coverage to arrive")
    local = json.loads(daemon.ctl("top", "--json").stdout)
    assert answer["cost"] == local["cost"] and answer["cost"] <= answer["covered"] <= local["covered"]


@pytest.mark.parametrize("scopes", [(1, 1), (2, 1), (-5, -5), (2, 2), (-5, -6)])
def test_what_two_daemons_both_sampled_counts_once(scopes, fleet, folder):
    first = fleet.make("a", (0, 20))
    second = Store(shutil.copytree(first.path, folder / "second.store"))
    for store, scope, sequence in zip((first, second), scopes, (1, 2)):
        sql(sealed(store.path)[0], f"UPDATE segment SET covered_scope = {scope}, sequence = {sequence}")
        fleet.ship(store)
    top, notes = fleet.ask("top", *span(0, 20))
    assert top["cores"] == near(2) and "on the host a; they are counted once" in notes
    assert fleet.daemon.folded("--fleet", "--all") == first.folded("--all")


def test_two_real_daemons_count_a_shared_process_once_and_their_own_in_full(server, hosts, spawn, compile_program):
    shared, *own = (spawn(compile_program("three_to_one.c"), 600, "wait") for _ in range(3))
    daemons = [hosts.start(name, server.url, "--label", "host=a", "--pid", shared.pid, "--pid", program.pid,
                           "--frequency", 499) for name, program in zip(("first", "second"), own)]
    for program in (shared, *own):
        program.finish()
    for daemon in daemons:
        hosts.wait_until_shipped(daemon)
        hosts.wait_until_reported(daemon)
        daemon.stop()
    first, second = (Store(daemon.store) for daemon in daemons)

    reader = hosts.start("reader", server.url, "--no-collect")
    assert reader.folded("--fleet") == first.folded() + second.folded("--pid", own[1].pid)
    assert "counted once" in reader.ctl("top", "--fleet").stderr


def test_a_restart_within_a_window_is_no_second_daemon(fleet):
    store = fleet.add("a", (0, 0.05), (0.1, 0.15))
    assert fleet.daemon.folded("--fleet", "--all") == store.folded("--all")
    top, notes = fleet.ask("top", "--all")
    assert top["covered"] == near(json.loads(store.ctl("top", "--json").stdout)["covered"])
    assert top["covered"] < 6.1 and "daemons" not in notes


def test_a_clock_that_was_set_back_is_no_second_daemon(fleet, folder):
    store = fleet.make("a", (0, 20))
    again = Store(shutil.copytree(store.path, folder / "again.store"))
    sql(sealed(again.path)[0], "UPDATE segment SET sequence = 2, wall_offset = wall_offset + 600e9")
    fleet.ship(store)
    fleet.ship(again)
    assert fleet.daemon.folded("--fleet", "--all").total() == 2 * store.folded("--all").total()
    assert "the clock of the host a was set back" in fleet.ask("top", "--all")[1]


def test_beyond_the_limits_of_one_query_an_answer_warns(server, hosts):
    """Each of 3,100 hosts has a gap of its own, and 400 have a second daemon."""
    server.run_script("fleet.sql")
    for count, origin, first, last in [(3100, 1, "0", "600 + n % 2 * 600"), (3100, 2, "1200 + n % 2 * 600", "3000"),
                                       (400, 3, "2400", "3000")]:
        rows = f"FROM (SELECT number AS n FROM system.numbers LIMIT {count})"
        key = f"toDate({START // 86400}), concat('host-', toString(n)), cityHash64(n, {origin})"
        server.query(f"""INSERT INTO perfconv.coverage (day, host, origin, id, since, until, ended, seconds, scope)
                         SELECT {key}, {origin}, toUInt64({START} + {first}) * 1000000000,
                                toUInt64({START} + {last}) * 1000000000, 1, 600, 1 {rows}""")
        server.query(f"""INSERT INTO perfconv.samples (day, host, origin, period, time, seconds, event, event_unit,
                                                       total_count, total_weight)
                         SELECT {key}, {START} + {last} - 600 AS start, toDateTime(start), 600, 'cpu-clock', 1, 1,
                                1000000000 {rows}""")
    result = hosts.start("reader", server.url, "--no-collect").ctl("top", "--fleet", "--all", "--by", "unit", "--json")
    for note in ("those of 3000 hosts", "too low for 100 hosts", "processes on 300 hosts", "segments of 100 hosts"):
        assert note in result.stderr
    assert json.loads(result.stdout)["samples"] == 2 * 3100 + 100
