"""The installed program, as a user runs it."""

import subprocess
import sys

PROGRAM = [sys.executable, "-m", "corewatch"]


def corewatch(*arguments, status=0):
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
