import json
import logging

from monitor.service.logs import REPEATS, WINDOW_S, JsonLines, Throttle


def record(message, created=0.0, **fields):
    made = logging.LogRecord("monitor", logging.ERROR, "", 0, message, (), None)
    vars(made).update(fields, created=created)
    return made


def test_a_users_text_stays_in_its_field():
    line = JsonLines().format(record("record rejected", unit='a"\n\x1b[2J'))
    assert line.isprintable()
    assert json.loads(line) == {
        "time": "1970-01-01T00:00:00.000+00:00",
        "level": "error",
        "logger": "monitor",
        "message": "record rejected",
        "unit": 'a"\n\x1b[2J',
    }


def test_a_flood_hides_no_other_message_and_is_heard_again():
    passes = Throttle().filter
    assert sum(passes(record("flood")) for _ in range(1000)) == REPEATS
    assert passes(record("news")) and passes(record("flood", created=WINDOW_S))
