"""top --by, diff --by and list, for threads, containers and labels."""

import json
from collections import Counter

import pytest

from harness import Store, marked_line, public_folder
from harness.replay import label_threads_in_turn, replay

CONTAINER = "0123456789abcdef" * 4
LABELS = [
    {"cgroup": "/docker/a", "container": CONTAINER, "version": "1.4"},
    {"cgroup": "/lxc/web", "container": "0123-web", "version": "1.5"},
    {"cgroup": "/plain"},
]


def answer(store, *arguments):
    return json.loads(store.ctl(*arguments, "--json").stdout)


def table(store, *arguments):
    return [line.split() for line in store.ctl(*arguments).stdout.splitlines()]


def import_threads(store, threads):
    """Adds a run. `threads` maps (name, pid, tid, "user" or "kernel") to a number of samples, of 1 ms each."""
    frames = {"user": "\t1000 work (/opt/app)\n", "kernel": "\tffffffff81000000 sys_read ([kernel.kallsyms])\n"}
    samples = [thread for thread, count in threads.items() for _ in range(count)]
    store.ctl("import", "-", input="".join(
        f"{name} {pid}/{tid} [000] {100 + index / 1000:.6f}: 1000000 cpu-clock:\n"
        f"{frames[mode]}\t2000 main (/opt/app)\n\n"
        for index, (name, pid, tid, mode) in enumerate(samples)))


@pytest.fixture(scope="module")
def threads():
    """Two runs. Between them, thread 11 got busier and the process cron was started again."""
    with public_folder() as folder:
        store = Store(folder / "store")
        for busy, cron in (100, 20), (400, 21):
            import_threads(store, {("shop", 10, 10, "user"): 200, ("pool", 10, 11, "user"): 50,
                                   ("pool", 10, 11, "kernel"): busy, ("pool", 10, 12, "user"): 300,
                                   ("cron", cron, cron, "user"): 150})
        yield store


@pytest.fixture(scope="module")
def labelled():
    with public_folder() as folder:
        replay(folder / "store", "--duration", "2s", "--programs", 1)
        store = Store(folder / "store")
        label_threads_in_turn(store, *LABELS)
        yield store, [store.folded("--all", "--cgroup", labels["cgroup"]).total() for labels in LABELS]


@pytest.mark.parametrize("frames", ["all", "app"])
def test_processes_and_threads_have_user_and_kernel_time(threads, frames):
    def times(by, key):
        rows = answer(threads, "top", "--by", by, "--frames", frames)["rows"]
        return [(row["name"], row[key], row["user"], row["kernel"]) for row in rows]

    assert times("process", "pid") == [("shop", 10, 0.55, 0.4), ("cron", 21, 0.15, 0)]
    assert times("thread", "tid") == [
        ("pool", 11, 0.05, 0.4), ("pool", 12, 0.3, 0), ("shop", 10, 0.2, 0), ("cron", 21, 0.15, 0)]


def test_the_table_shows_them_and_doubts_a_kernel_without_samples(threads):
    titles, first = table(threads, "top", "--by", "thread")[1:3]
    assert titles[-5:] == ["USER", "KERNEL", "PID", "TID", "THREAD"]
    assert first[-7:] == ["50.0", "ms", "400", "ms", "10", "11", "pool"]
    assert "not sampled" not in threads.ctl("top", "--by", "process").stderr
    assert "not sampled" in threads.ctl("top", "--by", "process", "--comm", "cron").stderr


def test_kernel_time_is_that_of_the_samples_in_the_kernel(record, compile_program):
    store = record(compile_program("sorter.cc"), 300)
    [row] = answer(store, "top", "--by", "process")["rows"]
    share = store.folded().where(lambda stack: stack[-1].endswith("_[k]")).total() / row["self_samples"]
    assert row["kernel"] / row["self"] == pytest.approx(share)
    assert row["user"] + row["kernel"] == pytest.approx(row["self"])


def test_threads_are_grouped_by_name_and_listed_by_id(threads):
    rows = answer(threads, "top", "--by", "comm")["rows"]
    assert [(row["name"], row["self_samples"]) for row in rows] == [("pool", 750), ("shop", 200), ("cron", 150)]
    assert [(row["tid"], row["name"], row["pid"], row["comm"], row["samples"]) for row in threads.list("threads")] == [
        (11, "pool", 10, "shop", 450), (12, "pool", 10, "shop", 300), (10, "shop", 10, "shop", 200),
        (21, "cron", 21, "cron", 150)]


def test_a_thread_that_is_renamed_stays_one_row(folder):
    store = Store(folder / "store")
    import_threads(store, {("shop", 10, 10, "user"): 1, ("shop", 10, 11, "user"): 2, ("pool", 10, 11, "user"): 4})
    first = answer(store, "top", "--by", "thread")["rows"][0]
    assert (first["name"], first["self_samples"]) == ("pool", 6)
    assert [(row["name"], row["samples"]) for row in store.list("threads")] == [("pool", 6), ("shop", 1)]


@pytest.mark.parametrize("by, key, first, count", [
    ("thread", "tid", 11, 4), ("process", "pid", 10, 2), ("comm", "name", "pool", 3), ("binary", "name", "[kernel]", 2),
    ("line", "name", "sys_read", 3),
])
def test_diff_finds_the_row_that_rose(threads, by, key, first, count):
    reply = answer(threads, "diff", "--base", "--run 1", "--by", by, "--per", "run", "--drift", 0)
    rows = reply["rows"]
    assert (reply["by"], rows[0][key], rows[0]["self"]["verdict"], len(rows)) == (by, first, "higher", count)
    assert [row["self"]["change"] for row in rows] == [0.3] + [0] * (count - 1)


def test_diff_matches_a_restarted_process_by_name_and_gates_on_rows(threads):
    question = ("diff", "--base", "--run 1", "--by", "thread")
    assert table(threads, *question)[3][-4:] == ["*", "10", "11", "pool"]
    assert ["~", "-", "-", "cron"] in [line[-4:] for line in table(threads, *question)]
    result = threads.ctl(*question, "--fail-above", 50, check=False)
    assert result.returncode == 1 and "pool (self cost: +200.0%)" in result.stderr


def test_diff_by_line_points_at_the_line(record, compile_program):
    program = compile_program("three_to_one.c")
    store = record(program, 100).record(program, 500)
    [first, *_] = answer(store, "diff", "--base", "--run 1", "--by", "line", "--per", "run")["rows"]
    assert (first["name"], first["line"]) == ("inlined", marked_line("three_to_one.c", "inlined"))
    assert first["self"]["base"] > 0


@pytest.mark.parametrize("by", ["cgroup", "container", "label:version", "label:container", "label:absent"])
def test_top_and_diff_group_by_the_labels_of_threads(labelled, by):
    store, samples = labelled
    expected = Counter()
    for labels, count in zip(LABELS, samples):
        expected[labels.get(by.removeprefix("label:"), "")] += count

    assert {row["name"]: row["self_samples"] for row in answer(store, "top", "--all", "--by", by)["rows"]} == expected
    assert {row["name"] for row in answer(store, "diff", "--all", "--base=--all", "--by", by)["rows"]} == set(expected)
    assert table(store, "top", "--all", "--by", by)[1][-1] == by.removeprefix("label:").upper()


@pytest.mark.parametrize("selection, taken", [
    (f"--container {CONTAINER}", [0]), ("--container 0123456789ab", [0]), ("--container 0123", [0]),
    ("--container 0123-web", [1]), ("--container *", [0, 1]), ("--label version=1.5", [1]),
])
def test_containers_and_labels_select_their_threads(labelled, selection, taken):
    store, samples = labelled
    assert store.folded("--all", *selection.split()).total() == sum(samples[index] for index in taken)


def test_containers_and_labels_are_listed(labelled):
    store, samples = labelled
    [host] = store.list("hosts", "--all")
    assert {row["name"]: row["samples"] for row in store.list("containers", "--all")} == dict(
        zip([CONTAINER, "0123-web", ""], samples))
    assert {(row["key"], row["value"]): row["samples"] for row in store.list("labels", "--all")} == {
        ("host", host["name"]): sum(samples), ("version", "1.4"): samples[0], ("version", "1.5"): samples[1]}


@pytest.mark.parametrize("by", ["label", "label:", "colour"])
def test_an_unknown_grouping_lists_the_known_ones(threads, by):
    result = threads.ctl("top", "--by", by, check=False)
    assert result.returncode == 2 and "container, host" in result.stderr
