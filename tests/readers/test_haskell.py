"""Samples spliced into the eventlog of a real Haskell program."""

from types import SimpleNamespace

import pytest

from harness import PROGRAMS, public_folder, require, run
from harness.readers import Eventlog


@pytest.fixture(scope="module", params=[[], ["-threaded"]], ids=["plain", "threaded"])
def haskell(request, record):
    with public_folder() as folder:
        program, log = folder / "phases", folder / "phases.eventlog"
        run(require("ghc"), "-O", "-eventlog", "-rtsopts", *request.param, "-outputdir", folder, "-o", program,
            PROGRAMS / "Phases.hs")
        store = record(program, "+RTS", "-l", f"-ol{log}")
        merged = folder / "merged.eventlog"
        result = store.ctl("export", "--format", "eventlog", "--merge", log, "--stacks", "-o", merged)
        yield SimpleNamespace(program=program, store=store, log=log, merged_path=merged, merged=Eventlog(merged),
                              notes=result.stderr)


def test_the_programs_own_events_are_all_kept(haskell):
    own = Eventlog(haskell.log).events
    assert any("starting GC" in text for _, text in own)
    wanted = set(own)
    assert sorted(event for event in haskell.merged.events if event in wanted) == sorted(own)


def test_samples_are_kept_unless_they_are_reported_as_early(haskell):
    kept = len(haskell.merged.counters("cpu-clock"))
    early = haskell.store.folded().total() - kept
    assert kept > 300 and haskell.merged.stacks().total() == kept
    assert (f"precede the program's log: {early}\n" in haskell.notes) == (early > 0)


def test_samples_lie_between_the_programs_markers(haskell):
    [(begin,)], [(end,)] = (haskell.merged.matching(rf".*marker: {name}") for name in ("begin", "end"))
    times = [time for time, _, _ in haskell.merged.counters("cpu-clock")]
    assert sum(begin <= time <= end for time in times) > 0.9 * len(times)


def test_the_busy_thread_has_a_task_so_that_threadscope_draws_it(haskell):
    tasks = {int(tid) for _, tid in haskell.merged.matching(r".*task \S+ created on cap .* thread (\d+)")}
    tids = [tid for _, _, tid in haskell.merged.counters("cpu-clock")]
    assert max(set(tids), key=tids.count) in tasks


def test_ghc_events_can_merge_a_lone_export_with_the_programs_log(haskell, folder):
    alone = haskell.store.export_to(folder / "alone.eventlog", "eventlog")
    run("ghc-events", "merge", folder / "both.eventlog", haskell.log, alone)
    assert len(Eventlog(folder / "both.eventlog").counters("cpu-clock")) == haskell.store.folded().total()


def test_a_log_is_not_merged_into_twice(haskell):
    result = haskell.store.ctl("export", "--format", "eventlog", "--merge", haskell.merged_path, check=False)
    assert result.returncode == 1 and "already has perf events" in result.stderr


def test_the_log_of_another_run_is_refused(haskell, folder):
    run(haskell.program, "+RTS", "-l", f"-ol{folder / 'later.eventlog'}")
    result = haskell.store.ctl("export", "--format", "eventlog", "--merge", folder / "later.eventlog", check=False)
    assert result.returncode == 1 and "another run" in result.stderr
