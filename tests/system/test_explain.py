"""perfconvctl explain, on made-up histories whose every episode is known. `make bench BENCH=episodes` has many more."""

import json
import re
import select
import shlex
import subprocess

import pytest

from harness import BUILD, Store, public_folder
from harness.commands import TIMEOUT_SECONDS
from harness.replay import sealed, sql
from harness.stories import DAY, HOUR, MINUTE, MONDAY, WEEK, Story, draw_story, mark, plot

MIB = 2 ** 20


@pytest.fixture(scope="module")
def shift():
    """Six hours with a regression, a spike, more load, and a renamed function."""
    with public_folder() as folder:
        yield Story(folder / "store", plot("new", 0.4, size=0.2, deploys=True), plot("calls", 0.8, 0.81, 1),
                    plot("load", 0.6, size=1, service=1), plot("rename", 0.2, deploys=True), swing=0.1)


def summary(episodes):
    return [(episode["kind"], episode["cause"], episode["process"], episode["function"]) for episode in episodes]


def test_each_cause_is_one_episode_and_the_worst_is_first(shift):
    regression, spike, load, renamed = shift.plots
    reply = shift.explain()
    assert summary(reply["episodes"]) == [("step", "load", "svc1", None), ("step", "code", "svc0", "planted_0"),
                                          ("spike", "code", "svc0", spike["function"])]
    for episode, planted in zip(reply["episodes"], (load, regression, spike)):
        assert shift.part(episode["since"]) == pytest.approx(planted["at"], abs=0.01)
        assert episode["percent"] == pytest.approx(100 * planted["size"], rel=0.3)
        assert episode["unit"] == f"{planted['process']}.service" and episode["hosts"] == ["storied"]
    assert [move["to"] for move in reply["moved"]] == [renamed["function"]]

    _, step, burst = reply["episodes"]
    assert step["until"] is None and shift.part(burst["until"]) == pytest.approx(spike["until"], abs=0.001)
    assert step["path"][:3] == ["_start", "main", "serve"] and step["path"][-1] == "planted_0"
    top = json.loads(shift.ctl("top", "--all", "--json", "--through", "planted_0").stdout)
    assert step["excess"] == pytest.approx(top["cost"], rel=0.03)


def test_it_tells_what_coincides_and_no_more(shift):
    load, step, spike = shift.explain()["episodes"]
    restart, build = step["changes"]
    assert re.fullmatch(r"svc0 restarted at .* \(pid \d+\) with version=1\.2, before 1\.1", restart)
    assert re.fullmatch(r"svc0 has a new build ID, \w{12}, before \w{12}", build)
    assert load["changes"] == spike["changes"] == []


def test_the_printed_command_shows_the_evidence(shift):
    text = shift.ctl("explain", "--all", "--unit", "svc0", "--limit", 1, env={"TZ": "Asia/Tokyo"}).stdout
    assert re.match(r"Mon 2026-01-05 11:2[34]:\d\d, still going +step +svc0.service +\+0\.\d\d cores \(\+\d\d%\)\n"
                    r"    serve > .* > planted_0\n", text)
    assert "    coincides: svc0 restarted at 2026-01-05 11:24" in text and "1 more; --limit 0" in text

    [command] = [shlex.split(line) for line in text.splitlines() if line.startswith("    perfconvctl diff")]
    rows = json.loads(shift.ctl(*command[1:2], *command[4:], "--json", env={"TZ": "Asia/Tokyo"}).stdout)["rows"]
    [row] = [row for row in rows if row["name"] == "planted_0"]
    assert command[2:4] == ["--store", str(shift.path)] and row["total"]["verdict"] == "higher"
    assert row["total"]["base"] < row["total"]["current"] / 100


def test_with_nothing_to_report_it_says_what_it_could_have_seen(folder):
    routine = [plot("gap", 0.3, 0.4), plot("loss", 0, 0.2, 0.6), plot("restart", 0.5, size=0.05, deploys=True),
               plot("faster", 0.7, size=0.7, deploys=True), plot("split", 0.8, service=1, deploys=True),
               plot("job", 0.01, 0.012, 1, every=1 / 30)]
    quiet = Story(folder / "quiet", *routine, background=0.15, samples=60_000)
    text = quiet.ctl("explain", "--all").stdout
    assert text.startswith("Nothing to report") and "too frequent to be episodes: job2.service." in text

    percent = int(re.search(r"as small as [\d.]+ cores \((\d+)%\) in svc0", text)[1])
    assert 3 <= percent <= 10
    troubled = Story(folder / "troubled", plot("slower", 0.5, size=1.5 * percent / 100), samples=60_000)
    assert mark(troubled, troubled.plots) == ([], [])


def test_a_daily_job_is_one_episode_and_ranks_last(folder):
    story = Story(folder / "store", plot("job", 0.04, 0.045, 3, every=1 / 3), plot("slower", 0.5, 0.505, 1),
                  seconds=3 * DAY, samples=60_000)
    spike, job = story.explain()["episodes"]
    assert story.is_about(spike, story.plots[1]) and not spike["recurs"] and job["excess"] > spike["excess"]
    assert (job["cause"], job["function"], job["earlier_days"]) == ("new", "planted_0", 2)
    assert story.part(job["since"]) == pytest.approx(0.04 + 2 / 3, abs=0.001)

    # The earlier days are looked up even if they were not asked about.
    night = ["--since", f"@{story.time(0.68)}", "--until", f"@{story.time(0.75)}"]
    assert "as on each of the last 2 days" in story.ctl("explain", *night).stdout


def test_thinning_raises_no_episode_and_hides_no_large_one(folder):
    story = Story(folder / "store", plot("new", 0.3, size=0.5), samples=150_000, seconds=12 * HOUR, max_size=1.9 * MIB)
    assert "were thinned" in story.ctl("explain", "--all").stderr
    assert mark(story, story.plots) == ([], [])


def test_a_gap_that_is_not_on_record_raises_no_episode(folder):
    story = Story(folder / "store", plot("gap", 0.05, 0.5), plot("gap", 0.52, 0.8), plot("new", 0.9, size=0.3))
    for segment in sealed(story.path):
        sql(segment, "UPDATE segment SET has_coverage = 0")
    assert story.explain()["covered"] is None
    assert mark(story, story.plots[2:]) == ([], [])


def test_a_leak_is_told_from_a_cache_and_survives_restarts(folder):
    routine = [plot("cache", 0.02, 0.2, 2000), plot("restart", 0.7, service=1)]
    story = Story(folder / "store", plot("leak", 0.3, size=400, service=1), *routine, heap=1, samples=20_000)
    [leak] = story.explain("--all", "--event", "heap")["episodes"]
    assert story.is_about(leak, story.plots[0]) and (leak["kind"], leak["until"]) == ("leak", None)
    assert leak["rate"] * story.plan["seconds"] == pytest.approx(400 * MIB, rel=0.3)

    text = Story(folder / "quiet", *routine, heap=1, samples=20_000).ctl("explain", "--all").stdout
    assert text.startswith("Nothing to report") and "a leak as small as" in text


@pytest.mark.parametrize("seed, seconds", enumerate([10 * MINUTE, 8 * HOUR], 9001))
def test_random_histories(folder, seed, seconds):
    assert mark(*draw_story(folder / "store", seed, seconds, True, samples=150_000, services=2)) == ([], [])


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(9003, 9005))
def test_random_weeks(folder, seed):
    assert mark(*draw_story(folder / "store", seed, WEEK, True)) == ([], [])


@pytest.mark.stress
def test_a_large_history_is_read_by_several_threads_and_in_part(folder):
    """The restart is where two or four slices meet."""
    story = Story(folder / "store", plot("slower", 0.5, size=0.1, deploys=True), plot("job", 0.2, 0.202, 1),
                  samples=2_200_000, seconds=4 * HOUR)
    step, spike = story.explain()["episodes"]
    assert story.is_about(step, story.plots[0]) and story.is_about(spike, story.plots[1])
    assert "with version=1.1, before 1.0" in step["changes"][0] and "new build ID" in step["changes"][1]
    top = json.loads(story.ctl("top", "--all", "--json", "--comm", "job2").stdout)
    assert spike["excess"] == pytest.approx(top["cost"], rel=0.05)

    # The survey counts this segment from its summary, so only the thread that reads it meets the damage.
    sql(sealed(story.path)[0], "UPDATE blocks SET data = zeroblob(20)")
    assert "samples are missing from this answer" in story.ctl("explain", "--all").stderr


def test_following_prints_each_episode_once(folder, cleanup):
    shape = {"seconds": 10 * MINUTE, "samples": 20_000, "services": 1}
    story = Story(folder / "store", plot("new", 0.5, 0.6, 1), **shape)
    follower = cleanup.enter_context(subprocess.Popen(
        [BUILD / "perfconvctl", *story.address, "explain", "--follow", "--json", "--all"], stdout=subprocess.PIPE,
        bufsize=0))
    cleanup.callback(follower.kill)

    def next_episode():
        assert select.select([follower.stdout], [], [], TIMEOUT_SECONDS)[0]
        return json.loads(follower.stdout.readline())

    assert story.is_about(next_episode(), story.plots[0])
    later = Story(folder / "later", plot("job", 0.5, 0.55, 2), start=MONDAY + 10 * MINUTE, **shape)
    [segment] = sealed(later.path)
    segment.rename(story.path / "later.db")
    assert later.is_about(next_episode(), later.plots[0])
    follower.terminate()
    assert follower.stdout.read() == b"" and follower.wait() == 0


def test_hostile_names_stay_text_and_stay_one_word(folder):
    process, function = "it's\"$(x)", "evil\x1b[2J"
    leaves = [(time, leaf) for time in range(4000) for leaf in ["work", function][:1 + (600 <= time < 800)]]
    store = Store(folder / "store")
    store.ctl("import", "-", input="".join(
        f"{process} 7/7 [000] {100 + time / 20:.6f}: 50000000 cpu-clock:\n"
        + "".join(f"\t{0x1000 * len(name):16x} {name} (/opt/app)\n" for name in (leaf, "serve", "main")) + "\n"
        for time, leaf in leaves))
    text = store.ctl("explain").stdout
    assert "serve > evil_[2J" in text and "\x1b" not in text
    command = shlex.split(text.splitlines()[-1])
    assert command[command.index("--comm") + 1] == process
    assert "evil" in store.ctl(*command[1:2], *command[4:]).stdout


def test_mistakes_get_clear_errors(shift):
    assert shift.ctl("explain", "--limit", "x", check=False).returncode == 2
    nothing = shift.ctl("explain", "--all", "--comm", "nobody", check=False)
    assert nothing.returncode == 1 and "no samples match" in nothing.stderr
    moment = shift.ctl("explain", "--since", f"@{shift.time(0.5)}", "--until", f"@{shift.time(0.5) + 3}").stdout
    assert "no change at all in so few samples" in moment
