"""The functions of scripts keep their files, lines and kinds in the fleet."""

import json

from harness.deployment import deploy


def test_two_hosts_that_run_a_service_from_different_folders(server, hosts, folder, spawn):
    server.run_script("fleet.sql")
    daemons = []
    for name, mail in ("blue", 3), ("red", 9):
        program = spawn("sh", "-c", 'echo ready; read line; exec "$@"', "sh", *deploy(folder / name / "app", mail=mail),
                        "wait")
        daemons.append(hosts.start(name, server.url, "--backend", "bpf", "--frequency", 999, "--pid", program.pid))
        daemons[-1].status()
        program.finish()
        hosts.wait_until_shipped(daemons[-1])

    def ask(*arguments):
        return json.loads(daemons[0].ctl(*arguments, "--json", "--limit", 0).stdout)["rows"]

    def script_lines(*selection):
        return {(row["name"], row["file"], row["line"]): row["total"] for row in ask("top", "--by", "line", *selection)
                if row["kind"] == "python"}

    assert dict(daemons[0].folded("--fleet")) == dict(daemons[0].folded() + daemons[1].folded())
    lines = script_lines("--fleet", "--label", "host=blue")
    assert lines == script_lines() and lines["run", str(folder / "blue/app/cart/jobs.py"), 7] > 0.3

    first = ask("diff", "--fleet", "--per", "run", "--base", "--label host=blue", "--label", "host=red")[0]
    assert (first["name"], first["file"]) == ("run", str(folder / "red/app/mail/jobs.py"))
    assert first["total"]["base"] > 0
