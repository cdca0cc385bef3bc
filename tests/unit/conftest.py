"""Lets pytest run the cmocka program that `make test` builds from each test_*.c."""

import re

import pytest

from harness import BUILD, ROOT, run


class CmockaProgram(pytest.Item):
    def runtest(self):
        result = run(BUILD / self.path.relative_to(ROOT).with_suffix(""), cwd=ROOT, check=False)
        cases = len(re.findall(r"^\[ +OK \]", result.stdout, re.MULTILINE))
        if result.returncode != 0 or cases == 0:
            pytest.fail(f"exit status {result.returncode}\n{result.stdout}{result.stderr}", pytrace=False)
        self.user_properties.append(("cases", cases))

    def reportinfo(self):
        return self.path, 0, self.name


class CmockaSource(pytest.File):
    def collect(self):
        yield CmockaProgram.from_parent(self, name=self.path.stem)


def pytest_collect_file(parent, file_path):
    return CmockaSource.from_parent(parent, path=file_path) if file_path.match("test_*.c") else None
