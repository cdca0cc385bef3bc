"""debian/control agrees with make/packages.txt."""

import re

from harness import ROOT

BUILD_ESSENTIAL = {"gcc", "make", "libc6-dev"}


def test_the_package_declares_what_the_build_needs():
    group = (ROOT / "make/packages.txt").read_text().partition("[build]")[2].partition("\n[")[0]
    needed = set(re.sub("#.*", "", group).split()) - BUILD_ESSENTIAL
    declared = re.findall(r"^ (\S+),$", (ROOT / "debian/control").read_text(), re.MULTILINE)
    assert set(declared) == needed
