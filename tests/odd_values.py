"""Damaging a JSON document one value at a time."""

import json

ODD = [None, True, -1, 0, 2**63 - 1, 2**70, 1e308, "", "\0", "\x9b", "é", "::%1", [], {}, [[]]]


def with_each_odd_value(text, values=ODD):
    for *path, last in list(_places(json.loads(text)))[1:]:
        for odd in values:
            holder = whole = json.loads(text)
            for key in path:
                holder = holder[key]
            holder[last] = odd
            yield json.dumps(whole).encode()


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))
