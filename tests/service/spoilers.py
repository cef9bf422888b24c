"""Ways to turn a good snapshot's fields into a record that must be rejected, with the reason."""

import json

from monitor.kafka.decoding import MAX_BYTES, MAX_DEPTH, MAX_NAME, MAX_TAGS, Reason


def record(fields, **changes):
    return fields["unit"].encode(), json.dumps(fields | changes).encode()


def with_value(make):
    return lambda fields, rng: (fields["unit"].encode(), make(record(fields)[1], rng))


def with_field(name, *choices):
    return lambda fields, rng: record(fields, **{name: rng.choice(choices)})


def nested(value, rng):
    depth = rng.choice([MAX_DEPTH, 100, 5000])
    return value[:-1] + b', "x": ' + b"[" * depth + b"]" * depth + b"}"


SMALL = [
    (Reason.TOMBSTONE, with_value(lambda value, rng: None)),
    (Reason.NOT_JSON, with_value(lambda value, rng: value[: rng.randrange(len(value))])),
    (Reason.NOT_JSON, with_value(lambda value, rng: b"\x80" + rng.randbytes(40))),
    (Reason.NOT_JSON, with_value(lambda value, rng: value.replace(b'"P"', b'"\xb0P"'))),
    (Reason.TOO_DEEP, with_value(nested)),
    (Reason.NOT_A_SNAPSHOT, with_value(lambda _, rng: rng.choice([b"7", b"[]", b"null", b"{}"]))),
    (Reason.NOT_A_SNAPSHOT, with_field("time", "noon", None, float("nan"), float("inf"), [])),
    (Reason.NOT_A_SNAPSHOT, with_field("values", None, [1, 2], "P=155")),
    (Reason.NOT_A_SNAPSHOT, with_field("last", "yes", 1)),
    (Reason.BAD_NAME, with_field("unit", "", "u" * (MAX_NAME + 1), "a\nb", "\ud800")),
    (Reason.BAD_NAME, with_field("run", "r" * (MAX_NAME + 1), "\x1b[2J", "\udfff")),
    (Reason.WRONG_KEY, with_field("unit", "another")),
    (Reason.WRONG_KEY, lambda fields, rng: (rng.choice([None, b"\xff", b""]), record(fields)[1])),
    (Reason.NO_KNOWN_TAG, with_field("values", {"pressure": 1}, {"\ud800": 2}, {"x" * 999: 3})),
]
LARGE = [
    (Reason.TOO_LARGE, with_value(lambda value, rng: value.ljust(MAX_BYTES + 1))),
    (Reason.TOO_MANY_TAGS, with_field("values", {"P": 1} | dict.fromkeys(range(MAX_TAGS), 0))),
]
SPOILERS = SMALL + LARGE
