"""A course's readings as a CSV file that `assess` and `replay` take."""

import csv
import io
import math
import re

from monitor.reports.debrief.course import Course


def as_csv(course: Course) -> str:
    """In the profile's tags and units. A lost reading is an empty cell."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    # A spreadsheet would run a heading such as "=A1+B1" as a formula.
    table.writerow(["time", *(re.sub(r"^(?=[=+\-@\t\r])", "'", tag) for tag in course.plant.tags)])
    for time, row in zip(course.times.tolist(), course.values.tolist(), strict=True):
        date = course.date(time)
        readings = ("" if math.isnan(value) else value for value in row)
        table.writerow([date.isoformat() if date else time, *readings])
    return text.getvalue()
