"""Whatever dies, and whenever, each sample reaches the fleet store and counts once."""

import shutil
import sqlite3
import threading
from collections import Counter

import pytest

from harness import ROOT, Stacks, Store, require, run, wait_until
from harness.clickhouse import CURRENT_ENGINE, Server, reserve_port
from harness.web_server import web_server


def fleet_reaches(daemon, expected):
    def total():
        return Stacks.parse(daemon.ctl("export", "--fleet", "--all", "--format", "folded", check=False).stdout).total()

    wait_until(lambda: total() >= sum(expected.values()), "the fleet store to catch up")
    assert dict(daemon.folded("--fleet", "--all")) == dict(expected)


def change_segments(store, statement):
    for path in store.glob("*.db"):
        with sqlite3.connect(path) as segment:
            segment.execute(statement)
        segment.close()


@pytest.mark.parametrize("victim, table", [("server", "samples"), ("daemon", "samples"), ("daemon", "stacks")])
@pytest.mark.real_server
def test_a_death_in_mid_batch_loses_nothing_and_counts_nothing_twice(victim, table, shards, hosts, cleanup,
                                                                     compile_program):
    killed = threading.Event()

    def relay(request):
        """The server has stored the rows, and the daemon never hears of it."""
        answer = request.forward(shards[0].http_port)
        if killed.is_set() or f"INSERT INTO perfconv.{table}" not in request.text:
            return request.reply(*answer)
        (shards[0] if victim == "server" else daemons[0]).kill()
        killed.set()

    def stop_merges():
        for shard in shards:
            shard.query("SYSTEM STOP MERGES")

    stop_merges()  # so that the copies are still there when they are read
    url = cleanup.enter_context(web_server(relay)).url
    started = [hosts.sample(name, address, [compile_program("three_to_one.c"), 500])
               for name, address in [("a", url), ("b", shards[0].url), ("c", shards[1].url)]]
    daemons = [daemon for daemon, _ in started]
    for _, program in started:
        program.go()
    for _, program in started:
        program.finish()
    wait_until(killed.is_set, "a batch")
    if victim == "server":
        assert hosts.failure(daemons[0])
        shards[0].start()
        stop_merges()
    else:
        daemons[0] = hosts.start("a", url, "--pid", daemons[1].pid, "--frequency", 1, "--event", "major-faults",
                                 window="1m")
    wait_until(lambda: hosts.shipping(daemons[0])["batches"], "the batch to be sent again")

    fleet_reaches(daemons[1], sum((daemon.folded("--all", "--event", "cpu-clock") for daemon in daemons), Counter()))
    if (victim, table) == ("daemon", "samples"):
        count = "SELECT count() FROM perfconv.samples"
        assert shards[1].number(count) > shards[1].number(f"{count} FINAL")


@pytest.mark.real_server
def test_with_a_shard_down_a_query_fails_and_gives_no_half(shards, hosts, sealed_store):
    daemon = hosts.serve("a", shards[0].url, sealed_store)
    hosts.wait_until_shipped(daemon)
    shards[1].kill()

    assert shards[0].query("SELECT count() FROM perfconv.stacks"), "left to itself, the server gives half"
    for command in (["export", "--format", "folded"], ["list", "hosts"], ["list", "hosts", "--all"]):
        result = daemon.ctl(*command, "--fleet", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "cannot read the fleet store" in result.stderr and str(shards[1].tcp_port) in result.stderr
    shards[1].start()
    assert daemon.folded("--fleet") == sealed_store.folded()


def test_a_server_that_comes_up_late_gets_its_tables_and_the_backlog(folder, cleanup, hosts, sealed_store):
    server = cleanup.enter_context(Server(folder / "server"))
    daemon = hosts.serve("a", server.url, sealed_store)
    assert "no answer from" in hosts.failure(daemon)
    assert hosts.shipping(daemon)["lag_seconds"] > 0
    assert "no answer from" in daemon.ctl("status").stdout

    server.start()
    hosts.wait_until_shipped(daemon)
    assert daemon.folded("--fleet") == sealed_store.folded()
    assert not hosts.shipping(daemon)["failing"]
    assert daemon.log().count("cannot ship") == 1 and "works again" in daemon.log()


def test_a_restart_sends_nothing_again_unless_the_marks_are_damaged(server, hosts, sealed_store, cleanup):
    relay = cleanup.enter_context(web_server(lambda request: request.reply(*request.forward(server.http_port))))
    daemon = hosts.serve("a", relay.url, sealed_store)
    hosts.wait_until_shipped(daemon)
    daemon.stop()
    relay.requests.clear()
    hosts.start("a", relay.url, "--no-collect").stop()  # stopping ships whatever is due
    assert not relay.requests

    [marks] = daemon.store.glob("clickhouse-*.marks")
    marks.write_bytes(marks.read_bytes()[:-5])
    daemon = hosts.start("a", relay.url, "--no-collect")
    hosts.wait_until_shipped(daemon)
    assert daemon.folded("--fleet") == sealed_store.folded()


def test_a_segment_that_is_renamed_counts_once(server, hosts, sealed_store):
    daemon = hosts.serve("a", server.url, sealed_store)
    hosts.wait_until_shipped(daemon)
    daemon.stop()
    min(daemon.store.glob("*.db")).rename(daemon.store / "incident.db")
    hosts.start("a", server.url, "--no-collect").stop()  # stopping ships whatever is due

    assert hosts.start("a", server.url, "--no-collect").folded("--fleet") == sealed_store.folded()


def test_stopping_ships_the_last_window(server, hosts, compile_program, sealed_store):
    reader = hosts.serve("reader", server.url, sealed_store)
    hosts.wait_until_shipped(reader)
    daemon, program = hosts.sample("a", server.url, [compile_program("three_to_one.c"), 100], window="1h")
    program.finish()
    daemon.stop()
    assert reader.folded("--fleet", "--all", "--label", "host=a") == Store(daemon.store).folded()


@pytest.mark.parametrize("step", [-1, -2 * 86400])
def test_windows_that_a_step_of_the_clock_repeats_count_again(step, server, hosts, sealed_store, folder):
    daemon = hosts.serve("a", server.url, sealed_store)
    hosts.wait_until_shipped(daemon)

    later = shutil.copytree(sealed_store.path, folder / "later")
    change_segments(later, f"UPDATE segment SET sequence = 2, wall_offset = wall_offset + {step} * 1000000000")
    [segment] = later.glob("*.db")
    segment.rename(daemon.store / f"00000002{segment.name[8:]}")
    fleet_reaches(daemon, sealed_store.folded() + sealed_store.folded())


def test_a_damaged_segment_holds_up_no_other(server, hosts, sealed_store, folder):
    both = shutil.copytree(sealed_store.path, folder / "both")
    change_segments(both, "UPDATE blocks SET data = x'00'")
    change_segments(both, "UPDATE segment SET host = 'other'")  # or the intact one counts as its copy
    [segment] = sealed_store.path.glob("*.db")
    shutil.copy(segment, both / f"00000002{segment.name[8:]}")

    daemon = hosts.serve("a", server.url, Store(both))
    fleet_reaches(daemon, sealed_store.folded())
    assert hosts.shipping(daemon)["dropped_batches"] == 1 and "damaged" in daemon.log()


def test_a_stack_common_to_hosts_is_kept_once(shards, hosts, sealed_store, folder):
    def kept():
        for shard in shards:
            shard.query("OPTIMIZE TABLE perfconv.stacks_shard FINAL")
        return shards[0].number("SELECT count() FROM perfconv.stacks")

    hosts.wait_until_shipped(hosts.serve("a", shards[0].url, sealed_store))
    of_one_host = kept()
    other = shutil.copytree(sealed_store.path, folder / "other")
    change_segments(other, "UPDATE segment SET host = 'other'")
    daemon = hosts.serve("b", shards[1].url, Store(other))
    hosts.wait_until_shipped(daemon)
    assert kept() == of_one_host > 0
    assert daemon.folded("--fleet").total() == 2 * sealed_store.folded().total()


def test_missing_stacks_are_reported_and_still_counted(server, hosts, sealed_store):
    daemon = hosts.serve("a", server.url, sealed_store)
    hosts.wait_until_shipped(daemon)
    total = sealed_store.folded().total()
    for table, warning in [("frames", "frames, which show as [unknown]"), ("stacks", f"of {total} samples")]:
        server.query(f"TRUNCATE TABLE perfconv.{table}")
        assert warning in daemon.ctl("export", "--fleet", "--format", "folded").stderr
        assert daemon.folded("--fleet").total() == total


def test_expiry_drops_old_days_and_leaves_the_others_whole(server, hosts, sealed_store, folder):
    old = shutil.copytree(sealed_store.path, folder / "old")
    change_segments(old, "UPDATE segment SET wall_offset = wall_offset - 40 * 86400 * 1000000000")
    for name, store in [("a", Store(old)), ("b", sealed_store)]:
        daemon = hosts.serve(name, server.url, store)
        hosts.wait_until_shipped(daemon)
    if CURRENT_ENGINE:
        assert server.number("SELECT count() FROM system.tables WHERE database = 'perfconv' "
                             "AND engine_full LIKE '%TTL%'") == 4
        for table in "samples", "stacks", "frames", "coverage":
            server.query(f"OPTIMIZE TABLE perfconv.{table} FINAL")
    else:
        assert daemon.folded("--fleet", "--all").total() == 2 * sealed_store.folded().total()

    for statement in server.query((ROOT / "schema/fleet-expire.sql").read_text()).splitlines():
        server.query(statement)
    assert daemon.folded("--fleet", "--all") == sealed_store.folded()
    assert server.query("SELECT count() FROM system.parts WHERE active AND max_date < today() - 2") in ("", "0")


@pytest.mark.real_server
def test_https_needs_a_trusted_certificate(folder, cleanup, hosts, sealed_store):
    run(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", folder / "key",
        "-out", folder / "certificate", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    port = cleanup.enter_context(reserve_port()).getsockname()[1]
    server = cleanup.enter_context(Server(folder / "server"))
    server.more_config = f"""<https_port>{port}</https_port><openSSL><server>
        <certificateFile>{folder}/certificate</certificateFile><privateKeyFile>{folder}/key</privateKeyFile>
        <verificationMode>none</verificationMode></server></openSSL>"""
    server.start()

    url = f"https://127.0.0.1:{port}"
    assert "certificate" in hosts.failure(hosts.serve("wary", url, sealed_store))
    daemon = hosts.serve("trusting", url, sealed_store, "--tls-ca", folder / "certificate")
    hosts.wait_until_shipped(daemon)
    assert daemon.folded("--fleet") == sealed_store.folded()


@pytest.mark.real_server
def test_a_wrong_password_is_reported_and_not_shown(server, hosts, sealed_store):
    hosts.credentials.write_text("shipper:mistaken\n")
    daemon = hosts.serve("a", server.url, sealed_store)
    assert "refuses the credentials" in hosts.failure(daemon)
    result = daemon.ctl("list", "hosts", "--fleet", check=False)
    assert result.returncode == 1 and "refuses the credentials" in result.stderr
    assert "mistaken" not in daemon.log() + daemon.ctl("status", "--json").stdout + result.stderr
