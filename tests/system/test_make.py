"""The demo, and installing. That the installed service starts is checked in tests/vm."""

import os
import re

from harness import BUILD, ROOT, require_sampling, run


def test_the_demo_needs_no_root(unprivileged):
    require_sampling(unprivileged)
    build = unprivileged.product("perfconvd").parent
    script = build / "demo.sh"
    script.write_text((ROOT / "make/demo").read_text())

    output = run("sh", script, build, user=unprivileged).stdout
    assert re.search(r"^ +\d+ +[\d.]+% +sqlite3VdbeExec$", output, re.MULTILINE), output
    for export in ("sqlite3.heaptrack.gz", "sqlite3.eventlog"):
        assert (build / "demo" / export).stat().st_size > 1000


def make(*arguments):
    # The tests' own make must not lend its flags, and nothing may be rebuilt under a running test.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    run("make", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", *arguments, env=environment)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_uninstall_removes_what_install_put_under_destdir(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert files_in(tmp_path) >= {"usr/bin/perfconvd", "usr/bin/perfconvctl", "etc/perfconv/perfconvd.conf"}
    assert files_in(tmp_path / "usr/share") >= {
        "man/man1/perfconvctl.1", "man/man5/perfconvd.conf.5", "man/man8/perfconvd.8",
        "bash-completion/completions/perfconvctl", "fish/vendor_completions.d/perfconvd.fish"}
    assert "\nExecStart=/usr/bin/perfconvd " in (tmp_path / "usr/lib/systemd/system/perfconvd.service").read_text()

    make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert files_in(tmp_path) == set()


def test_an_edited_config_survives_install_and_uninstall(tmp_path):
    config = tmp_path / "opt/perfconv/etc/perfconv/perfconvd.conf"
    place = (f"DESTDIR={tmp_path}", "PREFIX=/opt/perfconv")
    make("install", *place)
    config.write_text("frequency = 99\n")

    make("install", *place)
    make("uninstall", *place)
    assert config.read_text() == "frequency = 99\n"
