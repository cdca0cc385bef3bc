"""What tests/releases holds of each release, and a look at the formats in a store."""

import functools
import json
import shutil

from .commands import BUILD, ROOT, public_folder
from .replay import replay, sealed
from .requirements import unavailable
from .store import Store

# Lets a collecting daemon keep a release's samples, however long ago they were taken.
KEEP_EVERYTHING = ("--max-age", "36500d")


class Release:
    def __init__(self, folder):
        self.folder = folder
        self.name = folder.name

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def store_names(self):
        return sorted(path.name for path in (self.folder / "stores").iterdir())

    def copy_store(self, name, path):
        return Store(shutil.copytree(self.folder / "stores" / name, path, dirs_exist_ok=True))

    def build(self):
        """The folder of its own programs."""
        path = BUILD / "releases" / self.name / "build"
        if not (path / "perfconvd").exists():
            unavailable(f"needs release {self.name} in {path}: run `make test-releases` in a clone with its history")
        return path

    def __str__(self):
        return self.name


RELEASES = [Release(path.parent) for path in sorted((ROOT / "tests/releases").glob("*/commit"))]


def format_of(segment):
    """SQLite's user_version, read without opening the file as a database."""
    with open(segment, "rb") as file:
        return int.from_bytes(file.read(64)[60:], "big")


@functools.cache
def current_format():
    """That of the segments which the build under test writes."""
    with public_folder() as folder:
        [segment] = sealed(replay(folder / "store", "--duration", "1s").path)
        return format_of(segment)
