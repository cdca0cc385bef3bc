"""The manual pages and shell completion have every word of --help."""

import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, require, run
from harness.interface import commands, formats, help_of


def options(*invocation):
    found = set(re.findall(r"(?:^ +|^ +-\w, |(?<=--help), )(--[a-z-]+)", help_of(*invocation), re.MULTILINE))
    assert "--version" in found
    return found


def page(name):
    """As a reader sees it, on lines so long that nothing is hyphenated."""
    result = run(require("man"), "--warnings", "--local-file", BUILD / "man" / name,
                 env={**os.environ, "MANWIDTH": "1000", "LC_ALL": "C"})
    assert result.stderr == ""
    return result.stdout


def entries(text):
    return set(re.findall(r"^ {7}(?:-\w, )?([a-z-]+)", text, re.MULTILINE))


def documented_options(text):
    return {word for word in entries(text) if word.startswith("--")}


def test_the_clients_page_has_exactly_the_options_of_each_command():
    text = page("perfconvctl.1")
    sections = dict(re.findall(r"^ {0,3}(\S.*)\n((?: {4}.*\n|\n)*)", text, re.MULTILINE))
    common, selection = documented_options(sections["OPTIONS"]), documented_options(sections["SELECTION"])
    assert common == options("perfconvctl")
    for command in commands():
        # convert refers to export for the options that they share.
        section = sections[command] + (sections["export"] if command == "convert" else "")
        shared = common | (selection if "\nSELECTION" in help_of("perfconvctl", command) else set())
        assert documented_options(section) | shared == options("perfconvctl", command), command
    assert formats() <= entries(sections["FORMATS"])


def test_the_daemons_pages_have_exactly_its_options_and_keys():
    assert documented_options(page("perfconvd.8")) == options("perfconvd")
    keys = set(re.findall(r"^ {7}([a-z-]+) = ", page("perfconvd.conf.5"), re.MULTILINE))
    assert {f"--{key}" for key in keys} == options("perfconvd") - {"--config", "--help", "--version"}


BASH = r"""
. /usr/share/bash-completion/bash_completion
. "$1"
COMP_LINE=$2 COMP_POINT=${#2}
read -ra COMP_WORDS <<<"$2"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_perfconv
printf '%s\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(params=["bash", "fish"])
def complete(request, tmp_path):
    """Gives the words that the shell offers at the end of a line, in a folder that holds `a.data` and `a.store/`."""
    shell, folder = require(request.param), tmp_path / "files"
    (folder / "a.store").mkdir(parents=True)
    (folder / "a.data").touch()
    environment = {**os.environ, "HOME": str(tmp_path), "PATH": f"{BUILD}:{os.environ['PATH']}"}

    def offered(line):
        script = shutil.copy(ROOT / f"client/completion/perfconv.{request.param}",
                             tmp_path / f"{line.split()[0]}.{request.param}")
        words = (["-c", BASH, "bash"] if request.param == "bash" else
                 ["--no-config", "-c", "source $argv[1]; complete -C $argv[2]"])
        output = run(shell, *words, script, line, env=environment, cwd=folder).stdout
        return {row.split("\t")[0].rstrip("/") for row in output.splitlines() if row}
    return offered


def test_completion_offers_every_command_and_option(complete):
    assert complete("perfconvctl ") == complete("perfconvctl --store a.store ") == set(commands())
    assert complete("perfconvctl --") == options("perfconvctl")
    assert complete("perfconvd --") == options("perfconvd")
    for command in commands():
        assert complete(f"perfconvctl {command} --") == options("perfconvctl", command)


def test_completion_offers_values_and_operands(complete):
    assert complete("perfconvctl export --format ") == formats()
    assert complete("perfconvd --backend ") == {"auto", "bpf", "perf"}
    assert complete("perfconvctl list r") == {"runs"}
    assert complete("perfconvctl export -o a") == {"a.data", "a.store"}
    assert complete("perfconvctl export --store a") == {"a.store"}
    assert complete("perfconvctl export --since ") == set()
    assert "perfconvd" in complete("perfconvctl record -F 99 -- perfconv")
