"""OTLP profile requests: decoded, held to the rules of the dictionary, and received by a mock."""

import gzip
import json
import threading
from collections import defaultdict

from .commands import BUILD, run
from .folded import Stacks
from .pprof import fields, packed
from .requirements import unavailable

UPSTREAM_PYTHON = BUILD / "conda/opentelemetry/bin/python"

# The fields of each message from 1 on, as NAME or NAME:TYPE. A star marks a repeated one.
MESSAGES = {
    "Request": "resource_profiles:*ResourceProfiles dictionary:Dictionary",
    "ResourceProfiles": "resource:Resource scope_profiles:*ScopeProfiles",
    "Resource": "attributes:*KeyValue",
    "KeyValue": "key:text value:AnyValue",
    "AnyValue": "string_value:text bool_value int_value",
    "ScopeProfiles": "scope:Scope profiles:*Profile",
    "Scope": "name:text version:text",
    "Profile": "sample_type:ValueType samples:*Sample time_unix_nano duration_nano period_type:ValueType period "
               "profile_id:bytes",
    "ValueType": "type_strindex unit_strindex",
    "Sample": "stack_index attribute_indices:* link_index values:*",
    "Dictionary": "mapping_table:*Mapping location_table:*Location function_table:*Function link_table:*Link "
                  "string_table:*text attribute_table:*Attribute stack_table:*Stack",
    "Mapping": "memory_start memory_limit file_offset filename_strindex attribute_indices:*",
    "Location": "mapping_index address lines:*Line attribute_indices:*",
    "Line": "function_index line",
    "Function": "name_strindex system_name_strindex filename_strindex start_line",
    "Link": "trace_id:bytes span_id:bytes",
    "Attribute": "key_strindex value:AnyValue",
    "Stack": "location_indices:*",
}


def decode(data, kind="Request"):
    """As dicts and lists, without default values. The tests of the readers compare it with decode_upstream()."""
    if kind in ("", "text", "bytes"):
        return data.decode() if kind == "text" else data.hex() if kind else data
    message = {}
    for number, values in fields(data).items():
        name, _, inner = MESSAGES[kind].split()[number - 1].partition(":")
        items = packed(values) if inner == "*" else [decode(value, inner.lstrip("*")) for value in values]
        message[name] = items if inner.startswith("*") else items[-1]
    return message


UPSTREAM = """
import json, sys
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest

def plain(value):
    if hasattr(value, "ListFields"):
        return {field.name: plain(item) for field, item in value.ListFields()}
    return value.hex() if isinstance(value, bytes) else value if isinstance(value, (str, int)) else [*map(plain, value)]

request = ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "it has unknown fields"
json.dump(plain(request), sys.stdout)
"""


def decode_upstream(data):
    """By OpenTelemetry's own bindings."""
    if not UPSTREAM_PYTHON.exists():
        unavailable(f"needs {UPSTREAM_PYTHON}: run `make test-readers` with micromamba installed")
    return json.loads(run(UPSTREAM_PYTHON, "-c", UPSTREAM, input=data, text=False).stdout)


def attributes_of(pairs):
    found = {key: value.get("string_value", value.get("int_value")) for key, value in pairs}
    assert len(found) == len(pairs), "a key is there twice"
    return found


class Request:
    """Each of `profiles` is a dict of resource, type, period_type, period, time, duration, id and samples. A sample
    is its attributes, its frames from the outermost, and its value. A frame is a dict of name, file, line, binary
    and the attributes of its location and mapping."""

    def __init__(self, message):
        self.tables = {name.removesuffix("_table"): table for name, table in message["dictionary"].items()}
        self.used, self.frames = defaultdict(set), {}
        self.profiles = [self._profile(profile, resource["resource"])
                         for resource in message.get("resource_profiles", [])
                         for scope in resource["scope_profiles"] for profile in scope["profiles"]]

        assert {name: table[0] for name, table in self.tables.items()} == {
            **dict.fromkeys(("mapping", "location", "function", "attribute", "stack"), {}),
            "string": "", "link": {"trace_id": "00" * 16, "span_id": "00" * 8}}
        for name, table in self.tables.items():
            assert len(set(map(repr, table))) == len(table), f"a {name} is there twice"
            assert self.used[name] | {0} == set(range(len(table))), f"a {name} is never used"

    def _entry(self, table, index):
        self.used[table].add(index)
        return self.tables[table][index]

    def _text(self, message, field):
        return self._entry("string", message.get(f"{field}_strindex", 0))

    def _attributes(self, message):
        entries = [self._entry("attribute", index) for index in message.get("attribute_indices", [])]
        return attributes_of([(self._text(entry, "key"), entry["value"]) for entry in entries])

    def _location(self, index):
        if index not in self.frames:
            location = self._entry("location", index)
            mapping = self._entry("mapping", location["mapping_index"])
            assert mapping.get("memory_start", 0) <= location.get("address", 0) <= mapping["memory_limit"]
            shared = {"binary": self._text(mapping, "filename"), **self._attributes(mapping),
                      **self._attributes(location)}
            self.frames[index] = [
                {"name": self._text(function, "name"), "system_name": self._text(function, "system_name"),
                 "file": self._text(function, "filename"), "line": line.get("line", 0), **shared}
                for line in location["lines"] for function in [self._entry("function", line["function_index"])]]
        return self.frames[index]

    def _sample(self, sample):
        [value] = sample["values"]
        locations = self._entry("stack", sample["stack_index"])["location_indices"]
        return self._attributes(sample), [frame for index in locations for frame in self._location(index)][::-1], value

    def _profile(self, profile, resource):
        identities = {(sample["stack_index"], frozenset(sample["attribute_indices"])) for sample in profile["samples"]}
        assert len(identities) == len(profile["samples"])
        assert len(profile["profile_id"]) == 32 and int(profile["profile_id"], 16)
        kind, period_type = ("/".join(self._text(profile.get(field, {}), part) for part in ("type", "unit"))
                             for field in ("sample_type", "period_type"))
        return {"resource": attributes_of([(each["key"], each["value"]) for each in resource["attributes"]]),
                "type": kind, "period_type": period_type, "period": profile.get("period", 0),
                "time": profile.get("time_unix_nano", 0), "duration": profile.get("duration_nano", 0),
                "id": profile["profile_id"], "samples": [self._sample(sample) for sample in profile["samples"]]}


def stacks_of(profiles, kind="samples/count"):
    """As folded has them."""
    def name(frame):
        if frame["profile.frame.type"] == "kernel":
            return f"{frame['name']}_[k]"
        is_script = frame["profile.frame.type"] in ("cpython", "ruby", "php", "v8js") and frame["file"]
        return f"{frame['name']} ({frame['file'].rsplit('/', 1)[-1]})" if is_script else frame["name"]

    stacks = Stacks()
    for profile in profiles:
        for attributes, frames, value in profile["samples"] if profile["type"] == kind else []:
            stacks[tuple(text.replace(";", "_") for text in (attributes["thread.name"], *map(name, frames)))] += value
    return stacks


class Receiver:
    """Pass it to web_server(). fail(n) may give a status and a body to answer request number n with, from 0."""

    def __init__(self, fail=lambda number: None):
        self.fail, self.count, self.accepted, self.lock = fail, 0, [], threading.Lock()

    def __call__(self, request):
        form = request.path, request.headers["Content-Type"], request.headers["Content-Encoding"]
        with self.lock:
            answer, self.count = self.fail(self.count), self.count + 1
            if form != ("/v1development/profiles", "application/x-protobuf", "gzip"):
                answer = (415,)
            if not answer:
                self.accepted.append(gzip.decompress(request.body))
        request.reply(*answer or (200,))

    def profiles(self, decoder=decode):
        return [profile for data in self.accepted for profile in Request(decoder(data)).profiles]
