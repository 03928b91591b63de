"""Damages a stored .irx file at random."""

import copy
import json
from pathlib import Path

STORED = sorted((Path(__file__).parent / "version_1").glob("*.irx"))
JUNK = [None, True, False, 0, -1, 1, 99, 10**30, 0.5, float("nan"), "", "x", "<b>\0", "\ud800"]
JUNK += [[], [[]], [None], [-1, 10**12], {}]


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def damaged(raw, chance):
    if chance.random() < 0.1:
        at = chance.randrange(len(raw))
        return raw[:at] + chance.randbytes(chance.randrange(3)) + raw[at + chance.randrange(9) :]
    data = json.loads(raw)
    # By key first, or the cells of a picture would take most of the turns.
    by_key = {}
    for holder, key in places(data):
        by_key.setdefault(key if isinstance(key, str) else chance.random() // 0.1, []).append(
            (holder, key)
        )
    alike = chance.choice(list(by_key.values()))
    holder, key = chance.choice(alike)
    same_type = [junk for junk in JUNK if type(junk) is type(holder[key])]
    other, other_key = chance.choice(alike)
    if chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(
            chance.choice(chance.choice([JUNK, same_type or JUNK, [other[other_key]]]))
        )
    return json.dumps(data).encode()
