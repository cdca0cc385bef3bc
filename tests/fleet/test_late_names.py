"""Names that come later reach the fleet store, for every host that ran the build."""

import json

from harness.vendor import VendorProgram, named, unnamed


def test_one_host_names_the_frames_of_all(shards, hosts, folder, compile_program):
    url, daemons = shards[0].url, []
    for name in ("a", "b"):
        program = VendorProgram(compile_program, folder / f"on-{name}")
        daemon, running = hosts.sample(name, url, (program.path, 200))
        running.finish()
        hosts.wait_until_shipped(daemon)
        daemon.stop()
        program.path.unlink()
        daemons.append(daemon)
    asker = hosts.start("asker", url, "--no-collect")
    before = asker.folded("--fleet", "--all")
    assert unnamed(before) > 100

    # This daemon's own store is empty.
    report = json.loads(asker.ctl("symbolize", "--json", program.debug_file).stdout)
    assert report["fleet_addresses"] > 0 and report["binaries"] == []
    after = asker.folded("--fleet", "--all")
    assert (unnamed(after), after.total()) == (0, before.total()) and named(after) > 100
    assert json.loads(asker.ctl("symbolize", "--json", program.debug_file).stdout)["fleet_addresses"] == 0

    # A host that sends its poorer frames again undoes nothing.
    for marks in daemons[0].store.glob("*.marks"):
        marks.unlink()
    again = hosts.start("a", url, "--no-collect")
    hosts.wait_until_shipped(again)
    for shard in shards:
        shard.query("OPTIMIZE TABLE perfconv.frames_shard FINAL")
    assert asker.folded("--fleet", "--all") == after

    again.ctl("symbolize", program.debug_file)
    assert again.folded("--all") == asker.folded("--fleet", "--all", "--label", "host=a")


def test_a_fleet_store_that_is_down_fails_the_command_after_the_host_is_named(server, hosts, folder, compile_program):
    program = VendorProgram(compile_program, folder)
    daemon, running = hosts.sample("a", server.url, (program.path, 200))
    running.finish()
    hosts.wait_until_shipped(daemon)
    server.kill()
    result = daemon.ctl("symbolize", program.debug_file, check=False)
    assert result.returncode == 1 and "the fleet store lacks some" in result.stderr
    assert unnamed(daemon.folded()) == 0

    server.start()
    daemon.ctl("symbolize")
    assert daemon.folded("--fleet", "--all") == daemon.folded()
