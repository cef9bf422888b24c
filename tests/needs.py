"""Tests that need a real part skip without it, except in CI, where they fail."""

import os
import shutil

import pytest


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    path = shutil.which(name)
    need(path, f"{name} is not on PATH")
    return path
