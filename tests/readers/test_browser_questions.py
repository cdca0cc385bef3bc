"""The page's calls, source, filters and groups, and the incidents of docs/walkthrough.md as they go on."""

import json

import pytest

from harness import PROGRAMS, Stacks, Store, marked_line, wait_until
from harness.browser import Keys
from harness.clickhouse import Server
from harness.hosts import Hosts
from harness.incidents import HANG, LOCK, SEARCH, SLOW_CALL
from harness.replay import label_threads_in_turn, replay
from harness.ui import MARKUP_FUNCTION, Ui, number


@pytest.fixture(scope="module")
def page(incidents):
    with Ui(incidents.daemon, "--source-dir", incidents.code) as ui:
        yield ui


def span(stretch):
    start, length = stretch
    return f"since=@{start:.6f}&until=@{start + length:.6f}"


def both_stretches(incidents):
    return incidents.healthy[0], sum(incidents.troubled) - incidents.healthy[0]


def drag_over(browser, incidents, stretch, holding=None):
    start, length = both_stretches(incidents)
    browser.drag(*((stretch[0] + part * stretch[1] - start) / length for part in (0.1, 0.9)), holding=holding)


def rows(browser, selector):
    return [[cell.strip() for cell in row.split("\t")] for row in browser.texts(selector)]


def lines_by_cost(browser):
    costs = [(number(row[1].split("s")[-1]), row[3]) for row in rows(browser, ".lines tbody tr:has(.cost)")]
    return [text for _, text in sorted(costs, reverse=True)]


def test_a_regression_in_a_script_is_traced(browser, incidents, page):
    browser.open(page.address(span(both_stretches(incidents))))
    drag_over(browser, incidents, incidents.troubled)
    drag_over(browser, incidents, incidents.healthy, holding=Keys.SHIFT)
    browser.press(browser.functions()[0])

    assert browser.text(".hottest .code").strip() == SEARCH and browser.text(".lines h3").endswith("/shop/1.5/shop")
    assert browser.texts(".caller button") == ["check_out (shop)"]


def test_a_lock_convoy_is_traced(browser, incidents, page):
    browser.open(page.address(span(both_stretches(incidents))))
    drag_over(browser, incidents, incidents.troubled)
    browser.choose("#event", "wall")
    assert browser.text("#quantity") == "Threads running or waiting"
    browser.press("Groups")
    browser.choose("#group-by", "wait")
    assert {"poll", "lock", "network", "sleep"} <= set(browser.groups()) and browser.groups()[0] == "poll"
    drag_over(browser, incidents, incidents.healthy, holding=Keys.SHIFT)
    assert browser.groups()[0] == "lock"

    browser.press("Flame graph")
    browser.press(browser.functions()[0])
    assert lines_by_cost(browser)[:2] == [LOCK, SLOW_CALL]


def test_a_hang_in_progress_is_traced(browser, incidents, page):
    browser.open(page.address("last=1"))
    browser.choose("#event", "wall")
    browser.press("mailer")
    browser.press(browser.functions()[0])
    assert browser.text(".hottest .code").strip() == HANG and browser.text(".detail h2").startswith("100")

    browser.press("All frames")
    assert browser.functions()[0] == "schedule" and browser.state()["frames"] == "all"


def test_the_sandwich_has_what_calls_has_and_leads_on(browser, three_to_one):
    calls = json.loads(three_to_one.ctl("calls", "main", "--json").stdout)
    with Ui(three_to_one) as ui:
        browser.open(ui.url)
        browser.press("main")
        assert browser.texts(".caller button") == [call["full_name"] for call in calls["callers"]]
        assert browser.texts(".callee button") == [call["full_name"] for call in calls["callees"]]
        assert [number(share) for share in browser.texts(".callee small")[:2]] == pytest.approx(
            [100 * call["cost"] / calls["total"] for call in calls["callees"][:2]], abs=0.06)
        assert "under no --source-dir" in browser.text(".lines") and not browser.text(".code").strip()
        assert len(browser.texts(".lines .cost")) >= 2

        browser.press("heavy", within=".sandwich")
        assert browser.texts(".caller button") == ["main"] and browser.text(".chosen b") == "heavy"
        browser.driver.back()
        browser.settle()
        assert browser.text(".chosen b") == "main"
        browser.press("Close")
        assert not browser.texts(".detail")

        row = 1 + next(stack for stack in three_to_one.folded() if "heavy" in stack).index("heavy")
        browser.point(row, click=True)
        browser.press("Calls and source")
        assert browser.text(".chosen b") == "heavy"


def test_a_function_of_two_files_opens_by_either(browser, incidents, page):
    browser.open(page.address("all&frames=app"))
    names = [name for name in browser.functions() if name.startswith("drop_repeats")]
    assert len(names) == 2
    for name, version in zip(sorted(names), ("1.4", "1.5")):
        browser.press(name)
        assert browser.text(".lines h3").endswith(f"/{version}/shop")
        browser.find(".caller button").click()
        browser.settle()
        assert browser.text(".lines h3").endswith(f"/{version}/shop") and number(browser.text(".matched b")) > 0
    browser.press("Only through it")
    assert len([name for name in browser.functions() if name.startswith("drop_repeats")]) == 1


def test_hostile_names_and_source_stay_text(browser, compile_program, record, folder):
    source = folder / "<img src=x onerror=window.taken=1>.c"
    source.write_text("int main(void) { for (volatile int i = 0; i < 3e7; i++); } // </td><img src=x>\n")
    store = record(compile_program("markup_names.c", "-g0"), 100).record(compile_program(source, name="<img src=x>"))
    with Ui(store, "--source-dir", folder) as ui:
        browser.open(ui.url)
        browser.press("main")
        assert browser.text(".lines h3") == str(source) and browser.text(".hottest .code").endswith("</td><img src=x>")
        assert browser.run("return document.images.length") == 0
        browser.press("Groups")
        assert browser.groups() == ["<img src=x>"] and browser.run("return document.images.length") == 0

        browser.open(ui.address("run=1"))
        browser.press(MARKUP_FUNCTION)
        browser.press("Only through it")
        assert browser.text(".chosen b") == MARKUP_FUNCTION and browser.text(".detail h2").startswith("100")
        assert browser.run("return [window.taken, document.images.length]") == [None, 0]


def test_stack_filters_add_up_and_others_say_what_they_replace(browser, three_to_one):
    with Ui(three_to_one) as ui:
        browser.open(ui.url)
        browser.add_filter("through", "main")
        browser.press("heavy")
        browser.press("Without it")
        assert "light" in browser.functions() and "inlined" not in browser.functions()
        browser.add_filter("through", "l?ght")
        browser.add_filter("comm", "three*")
        browser.press("Application")
        assert browser.texts(".chip") == ["through: main", "without: heavy", "through: l?ght", "comm: three*"]
        assert sorted(browser.functions()) == ["light", "main"]

        browser.press("Download")
        assert Stacks.parse(browser.download("folded", "folded").decode()) == three_to_one.folded(
            "--through", "light", "--frames", "app")
        browser.press("Close")
        browser.type("f")
        assert browser.text("#filter-remark") == "This takes the place of comm: three*."
        browser.find("#filter-value").send_keys("*one", Keys.ENTER)
        wait_until(lambda: browser.texts(".chip")[3:] == ["comm: *one"], "the new filter")


def test_processes_have_user_and_kernel_time_and_labels_of_their_own(browser, incidents, page):
    query = span(both_stretches(incidents))
    top = json.loads(page.request(f"/v1/top?by=process&{query}").body)["rows"]
    browser.open(page.address(f"{query}&tab=groups"))
    assert browser.groups() == [row["name"] for row in top]
    assert browser.texts("#groups th")[2:] == ["Cost", "User", "Kernel", "Cores"]
    user, kernel = rows(browser, "#groups tbody tr")[0][3:5]
    unit = 1000 if user.endswith("ms") else 1
    assert [number(user) / unit, number(kernel) / unit] == pytest.approx([top[0]["user"], top[0]["kernel"]], abs=0.006)
    assert "wait" not in browser.find("#group-by").text

    browser.choose("#group-by", "label:version")
    assert {"1.4", "1.5"} <= set(browser.groups())
    browser.press("1.4")
    browser.press("drop_repeats (shop)")
    assert browser.texts(".chip") == ["label: version=1.4"] and "set()" in browser.text(".lines")


def test_every_grouping_has_the_rows_of_top_and_a_row_filters(browser, folder):
    store = replay(folder / "store", "--duration", "1s", "--cpus", 1, "--stacks", 5)
    label_threads_in_turn(store, *({"cgroup": f"/lxc/{name}", "container": name, "unit": f"{name}.service"}
                                   for name in ("web[1]", "db")))
    with Ui(store) as ui:
        browser.open(ui.address("all&tab=groups"))
        for by in "process", "comm", "unit", "cgroup", "binary", "host", "thread", "container":
            top = json.loads(store.ctl("top", "--all", "--by", by, "--json").stdout)["rows"]
            browser.choose("#group-by", by)
            assert browser.groups() == [row["name"] or "none" for row in top], by
        browser.press("web[1]")
        assert f"{store.folded('--all', '--container', 'web*').total():,} samples" in browser.text(".summary")

        browser.add_filter("container", "db")
        assert f"{store.folded('--all', '--container', 'db').total():,} samples" in browser.text(".summary")


def test_a_pods_row_filters_by_its_namespace_too(browser, folder):
    store = replay(folder / "store", "--duration", "1s", "--cpus", 1, "--stacks", 5)
    label_threads_in_turn(store, {"namespace": "shop", "pod": "web-0"}, {"namespace": "staging", "pod": "web-0"},
                          {"namespace": "shop", "pod": "db-0"})
    with Ui(store) as ui:
        browser.open(ui.address("all&tab=groups"))
        for by in "namespace", "pod":
            top = json.loads(store.ctl("top", "--all", "--by", by, "--json").stdout)["rows"]
            browser.choose("#group-by", by)
            assert browser.groups() == [row["name"] for row in top], by
        browser.press("db-0")
        browser.add_filter("pod", "web-*")
        expected = store.folded("--all", "--namespace", "shop", "--pod", "web-0").total()
        assert f"{expected:,} samples" in browser.text(".summary")


def test_a_downloaded_store_and_firefox_profile_hold_the_selection(browser, incidents, page, folder):
    query = f"{span(incidents.troubled)}&comm=ledger&event=wall"
    browser.open(page.address(query))
    browser.press("Download")
    (folder / "ledger.tar").write_bytes(browser.download("store", "tar"))
    threads = json.loads(browser.download("firefox", "firefox.json"))["threads"]

    copy = Store(folder / "ledger.tar")
    assert {row["comm"] for row in copy.list("processes", "--all")} == {"ledger"}
    assert copy.folded("--all", "--event", "wall").total() == pytest.approx(
        Stacks.parse(page.request(f"/v1/export?format=folded&{query}").body.decode()).total(), rel=0.001)
    assert {thread["processName"] for thread in threads} == {"ledger"} and len({one["tid"] for one in threads}) == 21
    with Ui(copy, "--source-dir", incidents.code, "--event", "wall") as ui:
        browser.open(ui.url)
        browser.press("post_entry")
        assert browser.text(".hottest .code").strip() == LOCK


def test_the_fleet_answers_the_same_questions(browser, compile_program, folder, cleanup):
    server, hosts = cleanup.enter_context(Server(folder / "server")).start(), Hosts(folder, cleanup)
    for host, program in ("b", "spinner.c"), ("a", "three_to_one.c"):
        daemon, sampled = hosts.sample(host, server.url, [compile_program(program), 300], "--off-cpu")
        sampled.finish()
        hosts.wait_until_shipped(daemon)

    with Ui(daemon, "--source-dir", PROGRAMS) as ui:
        browser.open(ui.address("tab=groups&by=host"))
        assert browser.groups() == ["a"]
        browser.press("Fleet")
        assert sorted(browser.groups()) == ["a", "b"]
        browser.choose("#group-by", "process")
        assert sorted(browser.groups()) == ["spinner", "three_to_one"] and "Kernel" in browser.texts("#groups th")

        browser.press("Flame graph")
        browser.choose("#event", "wall")
        browser.press("heavy")
        assert browser.texts(".caller button") == ["main"]
        assert number(browser.text(".hottest th")) == marked_line("three_to_one.c", "heavy")
        assert "mark: heavy" in browser.text(".hottest .code")
        browser.press("Without it")
        assert "light" in browser.functions() and "heavy" not in browser.functions()

        browser.press("Download")
        browser.press("store")
        wait_until(lambda: "fleet" in browser.text("#download-status.worse"), "the refusal")
