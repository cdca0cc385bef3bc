"""Every command, option, config key, route, JSON key and metric of an earlier release is still there."""

import pytest

from harness import interface
from harness.releases import RELEASES

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)


def test_commands_options_and_formats(release):
    recorded = set(release.read("interface.json")["command_lines"])
    assert "perfconvctl record -F" in recorded
    assert recorded - interface.command_lines() == set()


def test_config_keys_routes_json_keys_and_metrics(release, folder, spawn, compile_program, cgroup):
    recorded = release.read("interface.json")
    release.copy_store("daemon", folder / "store")
    idle = spawn(compile_program("spinner.c"), 1, "wait")
    served = interface.served_names(folder, recorded["config"], recorded["routes"], idle.pid, cgroup)
    assert "/v1/status .shipping[].lag_seconds" in recorded["served"]
    assert set(recorded["served"]) - served == set()
