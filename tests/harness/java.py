"""The JDKs to test, and the Java programs that they run.

They are Debian's, and those in the folders that PERFCONV_JDKS lists, each named as openjdk-21 is."""

import os
from pathlib import Path
from typing import NamedTuple

from .commands import run
from .programs import PROGRAMS
from .requirements import require

SOURCES = PROGRAMS / "java"


class Jdk(NamedTuple):
    version: int
    home: Path

    def __str__(self):
        return f"jdk-{self.version}"

    def tool(self, name):
        return require(str(self.home / "bin" / name))


DEBIAN_13 = Jdk(21, Path("/usr/lib/jvm/java-21-openjdk-amd64"))
DEBIANS = DEBIAN_13 if DEBIAN_13.home.exists() else Jdk(17, Path("/usr/lib/jvm/java-17-openjdk-amd64"))
JDKS = [DEBIANS] + [Jdk(int(folder.name.split("-")[1]), folder / "lib/jvm")
                    for folder in map(Path, os.environ.get("PERFCONV_JDKS", "").split())]


def build_programs(folder):
    """For every version."""
    include = DEBIANS.home / "include"
    run(DEBIANS.tool("javac"), "-J-XX:TieredStopAtLevel=1", "--release", "11", "-d", folder, *SOURCES.glob("*.java"))
    run("gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-I", include, "-I", include / "linux",
        "-o", folder / "libshop.so", SOURCES / "shop.c")


def shop(jdk, programs, scene, milliseconds, trace, *arguments, flags=()):
    return [jdk.tool("java"), *flags, f"-Djava.library.path={programs}", "-cp", programs, "com.shop.Shop", scene,
            milliseconds, trace, *arguments]


def marked_line(mark):
    lines = (SOURCES / "Shop.java").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f" mark: {mark}")]
    return number


def read_trace(path):
    """What Shop wrote, as methods() gives it. The address of a hidden class is not part of its name."""
    rows = [line.split() for line in reversed(path.read_text().splitlines())]
    return [(f"{owner.split('/')[0]}.{method}", None if file == "null" else file, int(line))
            for owner, method, file, line in rows]


def methods(sample):
    """The name, file and line of each, outermost first."""
    return [(frame.name, frame.file or None, frame.line or 0) for frame in sample.frames if frame.binary == "[jvm]"]


def is_named(sample):
    return not any(frame.name.startswith(("[jvm]", "[jit]", "[unknown]")) for frame in sample.frames)


def write_sources(folder, count):
    """Work for javac: classes with generics, lambdas and streams. Gives the argument that lists them."""
    folder.mkdir()
    for number in range(count):
        members = "".join(f"""
    public <K extends Comparable<K>> Map<K, List<String>> group{each}(List<T> items, Function<T, K> key) {{
        try (Stream<T> all = items.stream()) {{
            return all.filter(item -> item != null && item.hashCode() % {each + 2} == 0).collect(Collectors.groupingBy(
                key, TreeMap::new, Collectors.mapping(item -> "item " + item + {each}, Collectors.toList())));
        }} catch (IllegalStateException error) {{
            for (T item : items)
                switch (String.valueOf(item)) {{
                case "a": return new Part{(number + 1) % count}<T>().group{each}(items, key);
                default: items.sort(Comparator.comparing(key).thenComparing(Object::toString));
                }}
            throw error;
        }}
    }}""" for each in range(8))
        (folder / f"Part{number}.java").write_text(
            "import java.util.*;\nimport java.util.function.*;\nimport java.util.stream.*;\n"
            f"public class Part{number}<T> {{{members}\n}}\n")
    (folder / "list").write_text("".join(f"{path}\n" for path in folder.glob("*.java")))
    return f"@{folder / 'list'}"
