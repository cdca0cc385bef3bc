"""Work for Debian's own programs, which have neither frame pointers nor symbol tables.

Each function prepares its input in `folder` and gives a command that runs for about `scale` seconds.
Nothing here needs pytest's fixtures, so benchmarks can use it too.
"""

import random

CXX_SOURCE = """
#include <algorithm>
#include <map>
#include <string>
#include <vector>

std::vector<std::string> frequent(const std::vector<std::string> &words)
{
    std::map<std::string, int> counts;
    for (const auto &word : words)
        counts[word]++;
    std::vector<std::string> result(words);
    std::stable_sort(result.begin(), result.end(), [&](auto &a, auto &b) { return counts[a] > counts[b]; });
    return result;
}
"""

PYTHON_SOURCE = """
import json, re, sys

def tree(depth):
    return {"name": f"node {depth}", "children": [tree(depth - 1) for _ in range(2)] if depth else []}

for _ in range(150 * int(sys.argv[1])):
    text = json.dumps(tree(10))
    json.loads(text)
    sorted(re.findall(r"\\w+", text))
"""

SQL = """
CREATE TABLE t AS SELECT value AS id, value * 7919 % 50021 AS k, hex(value * value) AS v
    FROM generate_series(1, {rows});
CREATE INDEX by_k ON t (k, v);
SELECT count(DISTINCT v), max(k) FROM t;
"""


def gxx(folder, scale=1):
    source = folder / "frequent.cc"
    source.write_text(CXX_SOURCE)
    loop = 'for _ in $(seq "$0"); do /usr/bin/g++ -O2 -c "$1" -o "$1.o" || exit; done'
    return ["/bin/sh", "-c", loop, str(scale), str(source)]


def python3(folder, scale=1):
    script = folder / "trees.py"
    script.write_text(PYTHON_SOURCE)
    return ["/usr/bin/python3", "-I", str(script), str(scale)]


def sqlite3(folder, scale=1):
    return ["/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", SQL.format(rows=200_000 * scale)]


def xz(folder, scale=1):
    generator = random.Random(1)
    words = [generator.randbytes(4).hex() for _ in range(5000)]
    text = folder / "words.txt"
    text.write_text(" ".join(generator.choices(words, k=300_000 * scale)))
    return ["/usr/bin/xz", "--keep", "--force", "--threads=2", "--block-size=1MiB", str(text)]


WORKLOADS = {"g++": gxx, "python3": python3, "sqlite3": sqlite3, "xz": xz}
