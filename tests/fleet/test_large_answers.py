"""Over 20,000 windows the server adds up without FINAL where it can. A row still counts once."""

import pytest

from harness import BUILD, public_folder, wait_until
from harness.replay import replay
from harness.web_server import web_server


@pytest.fixture(scope="module")
def long_store():
    with public_folder() as folder:
        yield replay(folder / "store", "--duration", "6h", "--samples", 6000, "--tick", "5m", "--programs", 3)


def statement_of(request):
    return request.text if "&query=" in request.text else request.body.decode()


def adds_up_without_final(request):
    return "perfconv.samples ARRAY JOIN" in statement_of(request)


@pytest.mark.parametrize("copied", ["never", "before", "meanwhile"])
def test_rows_that_were_sent_twice_count_once(copied, shards, hosts, cleanup, long_store):
    def copy_rows():
        shards[0].query("INSERT INTO perfconv.samples SELECT * FROM perfconv.samples "
                        "WHERE host = 'replayed' AND toUInt32(time) % 7 = 0", insert_distributed_sync=1)

    def relay(request):
        if copied == "meanwhile" and adds_up_without_final(request):
            copy_rows()
        request.reply(*request.forward(shards[0].http_port))

    for shard in shards:
        shard.query("SYSTEM STOP MERGES")
    other = replay(hosts.folder / "other", "--duration", "1m", "--cpus", 1, "--host", "other")
    for name, store in ("a", long_store), ("b", other):
        hosts.wait_until_shipped(hosts.serve(name, shards[0].url, store))
    if copied == "before":
        copy_rows()
    proxy = cleanup.enter_context(web_server(relay))
    (hosts.folder / "asked/store").mkdir(parents=True)

    stacks = hosts.start("asked", proxy.url, "--no-collect").folded("--fleet", "--all")
    assert dict(stacks) == dict(long_store.folded("--all") + other.folded("--all"))
    sums = [statement_of(request) for request in proxy.requests if "sum(stack_count)" in statement_of(request)]
    assert ["FINAL" in statement for statement in sums] == [False, True]
    assert ("NOT (" in sums[1], "origin NOT IN" in sums[0]) == (copied != "meanwhile", copied == "before")


@pytest.mark.real_server
def test_a_query_ends_on_the_server_when_its_client_goes(server, hosts, cleanup, spawn):
    def make_endless(request):
        if request.body.startswith(b"SELECT"):
            request.body = b"SELECT count() FROM system.numbers WHERE sleep(0.1) = 0"
            request.headers.replace_header("Content-Length", str(len(request.body)))
        request.reply(*request.forward(server.http_port))

    def running():
        return server.number("SELECT count() FROM system.processes WHERE query_id LIKE 'perfconv-%'")

    (hosts.folder / "a/store").mkdir(parents=True)
    daemon = hosts.start("a", cleanup.enter_context(web_server(make_endless)).url, "--no-collect")
    client = spawn(BUILD / "perfconvctl", *daemon.address, "top", "--fleet")
    wait_until(running, "the query to begin")
    client.kill()
    wait_until(lambda: not running(), "the query to end")
