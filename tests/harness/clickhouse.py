"""Real ClickHouse servers, each with a folder and loopback ports of its own."""

import http.client
import os
import socket
import subprocess
import sys
import urllib.parse

from .commands import BUILD, ROOT, TIMEOUT_SECONDS, wait_until
from .requirements import unavailable

# With the path of libchdb.so, each server is ClickHouse's current engine, and all shards of a cluster are one.
CURRENT_ENGINE = os.environ.get("PERFCONV_CHDB")
PROGRAM = BUILD / (CURRENT_ENGINE or "tests/tools/clickhouse-server")
USER, PASSWORD = "shipper", "s3cret:'pass\\word"
LIMITED_USER = "inserter"  # who may not create or alter a table

CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/server.log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <keep_alive_timeout>3</keep_alive_timeout>
  <path>{folder}/data/</path>
  <tmp_path>{folder}/data/tmp/</tmp_path>
  <timezone>Asia/Kathmandu</timezone>
  <mark_cache_size>5368709120</mark_cache_size>
  <remote_servers><perfconv>{shards}</perfconv></remote_servers>
  <users_config>users.xml</users_config>
  {more}
</yandex>"""

SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"

# The profile asks for half answers, which the daemon must overrule.
USERS = f"""<yandex>
  <profiles>
    <default><skip_unavailable_shards>1</skip_unavailable_shards></default>
    <no_ddl><allow_ddl>0</allow_ddl></no_ddl>
  </profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/><networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile><quota>default</quota></default>
    <{USER}><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile><quota>default</quota></{USER}>
    <{LIMITED_USER}><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>
      <profile>no_ddl</profile><quota>default</quota></{LIMITED_USER}>
  </users>
</yandex>"""


def reserve_port():
    """A bound socket that does not listen: connections are refused, and only a server that asks for this very
    port can have it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Server:
    """Leaving its `with` block kills it."""

    def __init__(self, folder):
        if not PROGRAM.exists():
            unavailable(f"needs {PROGRAM}: run `make test-fleet`")
        self.folder = folder
        self.holders = [reserve_port(), reserve_port()]
        self.http_port, self.tcp_port = (holder.getsockname()[1] for holder in self.holders)
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.shards = [self]
        self.more_config = ""
        self.process = None

    def start(self):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "users.xml").write_text(USERS)
        (self.folder / "config.xml").write_text(CONFIG.format(
            folder=self.folder, http_port=self.http_port, tcp_port=self.tcp_port, more=self.more_config,
            shards="".join(SHARD.format(shard.tcp_port) for shard in self.shards)))
        command = [PROGRAM, f"--config-file={self.folder}/config.xml"]
        if CURRENT_ENGINE:
            command = [sys.executable, "-I", ROOT / "tests/harness/chdb_server.py", PROGRAM, self.folder,
                       str(self.http_port)]
        with open(self.folder / "output", "ab") as output:
            self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=output)
        wait_until(self._answers, "ClickHouse to start")
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "output").read_text()
        try:
            return self.query("SELECT 1") == "1"
        except ConnectionError:
            return False

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def query(self, statement, **settings):
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=TIMEOUT_SECONDS)
        try:
            connection.request("POST", "/?" + urllib.parse.urlencode(settings), statement.encode())
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        assert reply.status == 200, text
        return text.rstrip("\n")

    def number(self, statement):
        return int(self.query(statement))

    def run_script(self, name, source=ROOT):
        for statement in (source / "schema" / name).read_text().split(";\n")[:-1]:
            self.query(statement)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        for holder in self.holders:
            holder.close()


def start_cluster(folder, stack, count=2, source=ROOT):
    """Shards that are set up as docs/fleet.md says, by the files of `source`, and killed when `stack` unwinds."""
    shards = [stack.enter_context(Server(folder / f"shard{number}"))
              for number in range(1 if CURRENT_ENGINE else count)]
    for shard in shards:
        shard.shards = shards
        shard.start()
        shard.run_script("fleet.sql", source)
        shard.run_script("fleet-cluster.sql", source)
    return shards * count if CURRENT_ENGINE else shards
