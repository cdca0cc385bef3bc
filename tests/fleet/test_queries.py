"""Three daemons ship to two shards. Whatever --fleet answers must be their own answers added up."""

import gzip
import json
import re
import types
from collections import Counter
from urllib.parse import urlsplit

import pytest

from harness import ROOT, Stacks, Store, run
from harness.replay import label_threads_in_turn, replay
from harness.ui import Ui

ODD_FUNCTION = "it's\\a \"name\"');--"
ODD_LABEL = "x\\' OR 1 = 1 OR '\\"
ODD_HOST = "c'\\"


@pytest.fixture(scope="module")
def fleet(shared_cluster, compile_program):
    shards, hosts = shared_cluster
    plain, odd = compile_program("three_to_one.c"), hosts.folder / "odd"
    run("objcopy", "--strip-debug", f"--redefine-sym=heavy={ODD_FUNCTION}", plain, odd)
    started = [
        hosts.sample("a", shards[0].url, [plain, 1200], "--label", "version=1", "--event", "cpu-clock,page-faults"),
        hosts.sample("b", shards[1].url, [odd, 600], "--label", "version=2", "--label", f"note={ODD_LABEL}"),
        hosts.sample(ODD_HOST, shards[0].url, [compile_program("thread_names.c"), 40]),
    ]
    daemons = [daemon for daemon, _ in started]
    for _, program in started:
        program.go()
    for daemon, program in started:
        program.finish()
        hosts.wait_until_shipped(daemon)
    return types.SimpleNamespace(daemons=daemons, asked=daemons[0], shards=shards)


def folded_or_nothing(daemon, *selection):
    result = daemon.ctl("export", "--format", "folded", *selection, check=False)
    assert result.returncode == 0 or "no samples match" in result.stderr, result.stderr
    return Stacks.parse(result.stdout)


def added_up(fleet, *selection):
    return sum((folded_or_nothing(daemon, *selection) for daemon in fleet.daemons), Counter())


def answer(daemon, *arguments):
    return json.loads(daemon.ctl(*arguments, "--json").stdout)


def test_the_fleet_export_is_the_local_exports_added_up(fleet):
    for daemon in fleet.daemons:
        assert dict(daemon.folded("--fleet")) == dict(added_up(fleet))
    stacks = fleet.asked.folded("--fleet")
    assert stacks.through("main", "heavy", "inlined").total() > 100
    assert stacks.through("main", ODD_FUNCTION.replace(";", "_")).total() > 50
    assert all(shard.number("SELECT count() FROM perfconv.samples_shard") > 0 for shard in fleet.shards)


@pytest.mark.parametrize("option, value", [
    ("--label", "version=2"), ("--label", f"note={ODD_LABEL}"), ("--label", f"host={ODD_HOST}"),
    ("--comm", "odd"), ("--comm", "three*"), ("--comm", "semi[;_]colon"), ("--comm", "semi[!;]colon"),
    ("--comm", "[m-p]d?"), ("--comm", "[[:alpha:]]dd"), ("--comm", '*"q\\\\'), ("--comm", "*[2J*"),
    ("--comm", "żółw*"), ("--comm", "[]o]dd"), ("--comm", "\\odd"), ("--comm", "two\nlines 7"),
    ("--binary", "odd"), ("--cgroup", "*"), ("--event", "cpu-clock"), ("--through", "heavy"),
    ("--without", "inl*"), ("--frames", "app"),
])
def test_a_selection_takes_the_same_samples_as_on_the_hosts(fleet, option, value):
    expected = added_up(fleet, option, value)
    assert expected
    assert dict(fleet.asked.folded("--fleet", option, value)) == dict(expected)


@pytest.mark.parametrize("option, value", [
    ("--label", "version=' OR ''='"), ("--label", "'), 1) OR has([1], (1=1"), ("--label", "absent="),
    ("--comm", "\\' OR 1 = 1 --"), ("--comm", "o.d*"), ("--comm", "odd|*"), ("--comm", "(*"), ("--comm", "*[\\"),
    ("--unit", "', '') OR concat('"), ("--cgroup", "\udcff'*"), ("--event", "cpu"), ("--event", "') OR ('"),
    ("--until", "1h"),
])
def test_text_that_looks_like_a_query_matches_nothing(fleet, option, value):
    result = fleet.asked.ctl("export", "--fleet", "--format", "folded", option, value, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no samples match; the fleet store holds windows from" in result.stderr


def test_whole_windows_are_selected_by_time_and_processes_by_pid(fleet):
    second = fleet.shards[0].number("SELECT toUInt32(min(time)) + 1 FROM perfconv.samples WHERE host = 'a'")
    pid = fleet.asked.list("processes")[0]["pid"]
    for selection in (["--since", f"@{second}"], ["--until", f"@{second}"], ["--pid", pid], ["--all"]):
        assert dict(fleet.asked.folded("--fleet", *selection)) == dict(added_up(fleet, *selection)) != {}


@pytest.mark.parametrize("what, keys", [
    ("hosts", ["name", "event"]), ("units", ["name", "event"]), ("events", ["name"]),
    ("binaries", ["path", "build_id", "event"]),
    ("containers", ["name", "event"]), ("labels", ["key", "value", "event"]),
    ("processes", ["host", "pid", "comm", "executable", "cgroup", "labels", "event"]),
])
def test_lists_add_up(fleet, what, keys):
    def tally(rows):
        return sum((Counter({repr([row[key] for key in keys]): row["samples"]}) for row in rows), Counter())

    local = [row for daemon in fleet.daemons for row in daemon.list(what)]
    assert tally(fleet.asked.list(what, "--fleet")) == tally(local)


@pytest.mark.parametrize("by, keys", [
    ("process", ["pid", "host"]), ("thread", ["pid"]), ("comm", []), ("cgroup", []), ("container", []),
    ("label:version", []), ("label:host", []),
])
@pytest.mark.parametrize("selection", [[], ["--through", "main"]], ids=["plain", "stacks"])
def test_groupings_add_up(fleet, by, keys, selection):
    def tally(*questions):
        sums = Counter()
        for daemon, *options in questions:
            result = daemon.ctl("top", "--json", "--by", by, *selection, *options, check=False)
            for row in json.loads(result.stdout or "{}").get("rows", []):
                subject = (row["name"], *(row[key] for key in keys))
                sums[subject] += row["self_samples"]
                sums[subject, "kernel"] += round(row.get("kernel", 0) * 1e9)
        return sums

    assert tally([fleet.asked, "--fleet"]) == tally(*([daemon] for daemon in fleet.daemons)) != Counter()


def test_calls_and_source_are_those_of_the_host(fleet):
    for command, key in ("calls", "callees"), ("source", "files"):
        question = (command, "heavy", "--label", "host=a")
        assert answer(fleet.asked, *question, "--fleet")[key] == answer(fleet.asked, *question)[key] != []


def test_diff_compares_hosts_by_any_grouping(fleet):
    rows = answer(fleet.asked, "diff", "--fleet", "--by", "label:version", "--per", "run", "--base", "--label host=a",
                  "--label", "host=b")["rows"]
    assert {row["name"]: row["self"]["verdict"] for row in rows} == {"1": "lower", "2": "higher"}


def test_a_container_is_selected_as_on_its_host(server, hosts, folder, start_daemon):
    replay(folder / "store", "--duration", "2s", "--programs", 1)
    store, container = Store(folder / "store"), "0123456789abcdef" * 4
    label_threads_in_turn(store, {"container": container}, {"container": "0123-web"}, {"team": "none"})
    daemon = start_daemon("--no-collect", "--clickhouse", server.url, "--ship-window", "1s")
    hosts.wait_until_shipped(daemon)

    for name in container, "0123", "0123456789ab", "*-web", "*":
        selection = ("--all", "--container", name)
        assert dict(daemon.folded("--fleet", *selection)) == dict(store.folded(*selection))


def test_pods_are_selected_and_grouped_as_on_their_host(server, hosts, folder, start_daemon):
    replay(folder / "store", "--duration", "2s", "--programs", 1)
    store, container = Store(folder / "store"), "0123456789abcdef" * 4
    label_threads_in_turn(store, {"namespace": "shop", "pod": "web-0", "container": "app", "container_id": container},
                          {"namespace": "staging", "pod": "web-0", "container": "app"}, {"team": "none"})
    daemon = start_daemon("--no-collect", "--clickhouse", server.url, "--ship-window", "1s")
    hosts.wait_until_shipped(daemon)

    for selection in ("--pod", "web-0"), ("--pod", "*"), ("--namespace", "shop"), ("--container", "app"), \
                     ("--container", "012345"):
        assert dict(daemon.folded("--fleet", "--all", *selection)) == dict(store.folded("--all", *selection))
    for by in "pod", "namespace", "container":
        here, there = ({(row["name"], row.get("namespace"), row["self_samples"])
                        for row in answer(daemon, "top", "--all", "--by", by, *more)["rows"]}
                       for more in ([], ["--fleet"]))
        assert here == there and len(here) >= 2


def test_the_query_for_grafana_gives_the_cpu_time(fleet):
    [statement] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/scraping.md").read_text(), re.DOTALL)
    cores = [float(row.split("\t")[2]) for row in fleet.shards[0].query(statement).splitlines()]
    assert sum(cores) * 60 == pytest.approx(answer(fleet.asked, "top", "--fleet")["cost"])


def test_top_by_host_finds_the_busy_host(fleet):
    rows = answer(fleet.asked, "top", "--fleet", "--by", "host")["rows"]
    assert [row["name"] for row in rows] == ["a", "b", ODD_HOST]
    assert [row["self_samples"] for row in rows] == [daemon.folded().total() for daemon in fleet.daemons]


def test_top_by_line_has_the_lines_and_weights_of_the_host(fleet):
    def lines(*selection):
        rows = answer(fleet.asked, "top", "--by", "line", "--limit", 1000, *selection)["rows"]
        return sorted((row["name"], row["file"], row["line"], row["self_samples"], row["total"]) for row in rows)

    assert lines("--fleet", "--label", "host=a") == lines()


def test_diff_compares_versions_by_work(fleet):
    diff = answer(fleet.asked, "diff", "--fleet", "--base", "--label version=1", "--label", "version=2")
    assert diff["per"] == "work"
    assert (diff["base"]["samples"], diff["samples"]) == tuple(each.folded().total() for each in fleet.daemons[:2])
    assert ODD_FUNCTION in [row["name"] for row in diff["rows"]]


def test_the_timeline_has_each_window_and_no_finer_buckets(fleet):
    timeline = json.loads(run("curl", "-sSf", "--unix-socket", fleet.asked.socket,
                              "http://localhost/v1/timeline?fleet&label=host%3Da").stdout)
    windows = fleet.shards[0].query("SELECT sum(total_weight) FROM perfconv.samples FINAL "
                                    "WHERE host = 'a' AND event = 'cpu-clock' GROUP BY time ORDER BY time")
    [series] = timeline["series"]
    assert timeline["bucket_seconds"] == 1
    assert [value for value in series["values"] if value] == \
        pytest.approx([int(weight) / 1e9 for weight in windows.split()])


def test_formats_that_hold_sums_are_exported(fleet):
    assert ODD_FUNCTION.encode() in gzip.decompress(fleet.asked.export("pprof", "--fleet"))
    assert b"inlined" in fleet.asked.export("flamegraph", "--fleet")
    assert fleet.asked.export("heaptrack", "--fleet").count(b"\n+ ") == added_up(fleet).total()
    assert fleet.asked.export("bolt", "--fleet", "--binary", "three_to_one") == \
        fleet.asked.export("bolt", "--binary", "three_to_one")


@pytest.mark.parametrize("arguments, cause", [
    (["export", "--format", "eventlog"], "needs single samples, and the fleet store has none"),
    (["export", "--format", "perfetto"], "needs single samples, and the fleet store has none"),
    (["export", "--format", "heatmap", "--binary", "odd"], "needs single samples, and the fleet store has none"),
    (["export", "--format", "folded", "--tid", 1], "by name only"),
    (["export", "--format", "folded", "--run", 1], "has no runs"),
    (["list", "runs"], "has no runs"),
])
def test_what_the_fleet_store_does_not_keep_is_refused(fleet, arguments, cause):
    result = fleet.asked.ctl(*arguments, "--fleet", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_the_ui_asks_the_fleet(fleet):
    with Ui(fleet.asked, "--fleet") as ui:
        status, _, body = ui.request(f"/v1/export?format=folded&{urlsplit(ui.url).query}")
        assert (status, dict(Stacks.parse(body.decode()))) == (200, dict(added_up(fleet)))
        status, _, body = ui.request(f"/v1/flamegraph?{urlsplit(ui.url).query}")
        assert status == 200 and b"named_work" in body  # which only another host runs
