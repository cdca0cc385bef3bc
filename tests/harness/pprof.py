"""A strict reader of pprof profiles, straight from the wire format, with the checks that Parca makes."""

import gzip
from collections import defaultdict

from .folded import Stacks


def varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def packed(runs):
    values = []
    for data in runs:
        position = 0
        while position < len(data):
            value, position = varint(data, position)
            values.append(value)
    return values


def fields(data):
    """A protobuf message, as the values of each field number."""
    found, position = defaultdict(list), 0
    while position < len(data):
        key, position = varint(data, position)
        assert key & 7 in (0, 1, 2)
        if key & 7 == 1:
            value, position = int.from_bytes(data[position:position + 8], "little"), position + 8
        else:
            value, position = varint(data, position)
        if key & 7 == 2:
            assert position + value <= len(data)
            value, position = data[position:position + value], position + value
        found[key >> 3].append(value)
    return found


def number(message, field):
    return message[field][-1] if message[field] else 0


def table(entries):
    messages = [fields(entry) for entry in entries]
    assert [number(message, 1) for message in messages] == list(range(1, len(messages) + 1))
    return dict(enumerate(messages, 1))


class Profile:
    """`samples` holds (function names from the outermost, values)."""

    def __init__(self, gzipped):
        plain = gzip.decompress(gzipped)
        top = fields(plain)
        self.size = len(plain)
        self.strings = [text.decode() for text in top[6]]
        assert self.strings[0] == ""
        self.types = [self._type(entry) for entry in top[1]]
        self.period_type = self._type(top[11][0])
        self.time, self.duration = number(top, 9) / 1e9, number(top, 10) / 1e9

        mappings, locations, functions = table(top[3]), table(top[4]), table(top[5])
        assert all(number(location, 2) in mappings for location in locations.values())
        names = {key: [self.strings[number(functions[number(fields(line), 1)], 2)] for line in location[4]]
                 for key, location in locations.items()}
        self.samples = [(tuple(name for key in packed(sample[1]) for name in names[key])[::-1], packed(sample[2]))
                        for sample in map(fields, top[2])]
        assert all(len(values) == len(self.types) for _, values in self.samples)

    def _type(self, entry):
        return "/".join(self.strings[number(fields(entry), field)] for field in (1, 2))

    def stacks(self, sample_type=None):
        """Of the first type unless another is named. The comm is empty."""
        index, stacks = self.types.index(sample_type) if sample_type else 0, Stacks()
        for frames, values in self.samples:
            stacks[("", *frames)] += values[index]
        return stacks
