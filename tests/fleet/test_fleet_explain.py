"""perfconvctl explain --fleet, on hosts that run the same services."""

import json
import shlex
import time

import pytest

from harness.stories import HOUR, MONDAY, WEEK, Story, plot

# A current server drops what is older than a month.
RECENT_MONDAY = MONDAY + (int(time.time() - MONDAY) // WEEK - 1) * WEEK


def test_episodes_say_on_which_hosts(server, hosts, folder):
    rollout = plot("new", 0.5, size=0.3, deploys=True)
    plots = {"web1": [rollout], "web2": [{**rollout, "at": 0.52}], "web3": [plot("gap", 0.2, 0.3)],
             "web4": [{**rollout, "size": 0, "deploys": False}, plot("job", 0.8, 0.82, 3)]}
    stories = {name: Story(folder / f"{name}.store", *own, host=name, dice=dice, start=RECENT_MONDAY,
                           seconds=2 * HOUR, samples=40_000)
               for dice, (name, own) in enumerate(plots.items())}
    daemons = [hosts.serve(name, server.url, story, window="10s") for name, story in stories.items()]
    for daemon in daemons:
        hosts.wait_until_shipped(daemon)
        hosts.wait_until_reported(daemon)

    step, spike = json.loads(daemons[2].ctl("explain", "--fleet", "--all", "--json").stdout)["episodes"]
    assert stories["web1"].is_about(step, stories["web1"].plots[0])
    assert (sorted(step["hosts"]), step["host_count"]) == (["web1", "web2"], 4)
    assert step["percent"] == pytest.approx(15, rel=0.3)
    assert "svc0 restarted at" in step["changes"][0] and "version=1.1, before 1.0" in step["changes"][0]
    assert stories["web4"].is_about(spike, stories["web4"].plots[1]) and spike["hosts"] == ["web4"]

    assert "on 2 of 4 hosts: web" in daemons[2].ctl("explain", "--fleet", "--all").stdout
    assert "planted_0" in daemons[2].ctl(*shlex.split(step["command"])[1:2], *shlex.split(step["command"])[4:]).stdout
