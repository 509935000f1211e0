"""Damage that keeps enough structure to get past a parser's first lines.

A case is a list of items. An item is an integer, bytes, or a list of items that stands for their
msgpack array. So a field can be changed deep inside, and every length around it stays right.
"""

import copy

import msgpack

_EDGES = [0, 2, 8, 16, 32, 256, 512, 1024, 8000, 192_000, *(1 << n for n in (15, 16, 32, 40, 63))]
_OTHER_TYPES = [None, True, 0.5, float("nan"), "text", {}, [], b"", 1]
_MAX_ITEMS = 70


def packed(item):
    """Bytes stay as they are."""
    if isinstance(item, list):
        return msgpack.packb([packed(each) if isinstance(each, list) else each for each in item])
    return item if isinstance(item, bytes) else msgpack.packb(item)


def mutated(items, rng, change_bytes=None):
    """A copy with one change. A fuzzer may bring its own way to change bytes."""
    items = copy.deepcopy(items) or [b""]
    parent, index = rng.choice([*_places(items)])
    item, choice = parent[index], rng.random()
    if choice < 0.06:
        del parent[index]
    elif choice < 0.16 and len(parent) < _MAX_ITEMS:
        parent.insert(rng.randrange(len(parent) + 1), copy.deepcopy(item))
    elif choice < 0.2:
        parent[index] = copy.copy(rng.choice(_OTHER_TYPES))
    elif isinstance(item, int):
        parent[index] = _changed_integer(item, rng)
    elif change_bytes and choice < 0.7:
        parent[index] = change_bytes(packed(item))
    else:
        parent[index] = _changed_bytes(packed(item), rng)
    return items


def _places(items):
    for index, item in enumerate(items):
        yield items, index
        if isinstance(item, list):
            yield from _places(item)


def _changed_integer(value, rng):
    edge = rng.choice(_EDGES) * rng.choice([1, 1, 2, -1])
    value = rng.choice([value, edge, rng.randrange(2 * abs(value) + 9)]) + rng.randint(-1, 1)
    return min(max(value, -(1 << 63)), (1 << 64) - 1)


def _changed_bytes(data, rng):
    at = rng.randrange(min(len(data), rng.choice([8, len(data)])) + 1)  # headers come first
    count = rng.choice([1, 3, 40, 2000])
    flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    new = rng.choice([flipped, flipped, rng.randbytes(count), bytes(count), b"\xff" * count, b""])
    return data[:at] + new + data[at + (len(new) if rng.random() < 0.8 else count) :]
