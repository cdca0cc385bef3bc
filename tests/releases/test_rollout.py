"""During a rollout, hosts of a release and of today's build ship to one fleet store, and both read it."""

import json
import shutil

import pytest

from harness import Stacks, Store, wait_until
from harness.answers import differences
from harness.clickhouse import LIMITED_USER, PASSWORD, start_cluster
from harness.releases import KEEP_EVERYTHING, RELEASES, current_format, format_of
from harness.replay import sealed

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)

KEYS = {"samples": "time, origin, series, total_count, total_weight, stack_ids", "stacks": "id", "frames": "id"}


@pytest.fixture
def live(hosts, compile_program):
    """live(name, url) gives the store of a daemon that has sampled a program, shipped, and stopped."""
    def run(name, url, **settings):
        daemon, program = hosts.sample(name, url, [compile_program("three_to_one.c"), 200], **settings)
        program.finish()
        hosts.wait_until_shipped(daemon)
        if not settings:
            wait_until(lambda: list(daemon.store.glob("*.coverage")) or hosts.shipping(daemon)["coverage_error"],
                       "its attempt to ship coverage")
        daemon.stop()
        return Store(daemon.store)
    return run


def top(daemon, *selection):
    result = daemon.ctl("top", "--fleet", "--json", *selection)
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")], ids="-".join)
def test_either_may_make_the_tables_and_both_read_all(release, order, server, hosts, live):
    builds = {"old": {"build": release.build()}, "new": {}}
    stores = {name: live(name, server.url, **builds[name]) for name in order}
    total = stores["old"].folded() + stores["new"].folded()

    readers = {name: hosts.start(f"{name}-reader", server.url, "--no-collect", **builds[name]) for name in order}
    for reader in readers.values():
        for client in builds.values():
            assert Stacks.parse(reader.ctl("export", "--fleet", "--format", "folded", **client).stdout) == total

    answer, notes = top(readers["new"])
    assert answer["covered"] is None and "no coverage has come from the host old" in notes
    assert answer["cost"] == top(readers["old"])[0]["cost"]
    answer, notes = top(readers["new"], "--label", "host=new")
    assert answer["covered"] >= answer["cost"] > 0 and "unknown" not in notes


def test_the_same_samples_get_the_same_keys_before_and_after_the_upgrade(release, server, hosts, folder, spawn):
    def rows():
        return {table: server.query(f"SELECT DISTINCT {keys} FROM perfconv.{table} ORDER BY {keys}")
                for table, keys in KEYS.items()}

    def answers(daemon):
        return top(daemon, "--all")[0], daemon.list("processes", "--fleet", "--all")

    store = release.copy_store("daemon", folder / "recorded")
    old = hosts.serve("old", server.url, store, build=release.build())
    hosts.wait_until_shipped(old)
    expected, (old_top, old_processes) = rows(), answers(old)
    assert all(expected.values())

    shutil.copytree(store.path, folder / "new" / "store")
    upgrading = hosts.start("new", server.url, "--pid", spawn("cat").pid, *KEEP_EVERYTHING)
    wait_until(lambda: set(map(format_of, sealed(upgrading.store))) == {current_format()}, "the upgrade")
    hosts.wait_until_shipped(upgrading)
    upgrading.stop()
    [marks] = upgrading.store.glob("*.marks")
    marks.unlink()
    hosts.wait_until_shipped(hosts.serve("upgraded", server.url, Store(upgrading.store)))
    assert rows() == expected

    new_top, new_processes = answers(hosts.start("reader", server.url, "--no-collect"))
    assert [*differences(old_top, new_top), *differences(old_processes, new_processes)] == []


def test_a_writer_that_may_not_create_tables_ships_its_samples_and_later_its_coverage(release, server, hosts,
                                                                                      compile_program):
    server.run_script("fleet.sql", release.build().parent)
    hosts.credentials.write_text(f"{LIMITED_USER}:{PASSWORD}\n")
    daemon, program = hosts.sample("new", server.url, [compile_program("three_to_one.c"), 200])
    program.finish()
    hosts.wait_until_shipped(daemon)
    assert "cannot create" in wait_until(lambda: hosts.shipping(daemon)["coverage_error"], "coverage to fail")
    assert not hosts.shipping(daemon)["failing"] and "coverage is not shipped" in daemon.ctl("status").stdout
    assert daemon.folded("--fleet") == daemon.folded()
    assert "no coverage has come from the host new" in top(daemon)[1]

    server.run_script("fleet.sql")
    wait_until(lambda: not hosts.shipping(daemon)["coverage_error"], "coverage to arrive")
    assert top(daemon)[0]["covered"] > 0
    assert daemon.log().count("cannot tell clickhouse") == 1


def test_a_cluster_of_the_release_takes_samples_until_it_is_upgraded_by_hand(release, folder, cleanup, hosts, live):
    shards = start_cluster(folder, cleanup, source=release.build().parent)
    stores = [live("old", shards[0].url, build=release.build()), live("new", shards[1].url)]
    daemon = hosts.start("new", shards[1].url, "--no-collect")
    assert "fleet-cluster-upgrade.sql" in wait_until(lambda: hosts.shipping(daemon)["coverage_error"], "an error")
    assert shards[1].query("EXISTS TABLE perfconv.coverage") == "0"
    assert daemon.folded("--fleet") == stores[0].folded() + stores[1].folded()

    for shard in shards:
        shard.run_script("fleet.sql")
        shard.run_script("fleet-cluster-upgrade.sql")
    wait_until(lambda: not hosts.shipping(daemon)["coverage_error"], "coverage to arrive")
    stores.append(live("older", shards[0].url, build=release.build()))
    reader = hosts.start("reader", shards[0].url, "--no-collect")
    assert reader.folded("--fleet") == sum((store.folded() for store in stores), Stacks())
    assert top(reader, "--label", "host=new")[0]["covered"] > 0


def test_two_daemons_of_the_release_on_one_host_get_a_warning(release, server, hosts, spawn, compile_program):
    program = spawn(compile_program("three_to_one.c"), 2200, "wait")
    daemons = [hosts.start(name, server.url, "--label", "host=a", "--pid", program.pid, build=release.build())
               for name in ("first", "second")]
    program.finish()
    for daemon in daemons:
        hosts.wait_until_shipped(daemon)
    assert "is counted twice" in top(hosts.start("reader", server.url, "--no-collect"))[1]
