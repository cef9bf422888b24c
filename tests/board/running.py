"""The board as a process, or in a thread around a fleet that a test fills itself."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

from aiohttp.test_utils import TestServer

PATIENCE_S = 300


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


def call(url, body=None, **headers):
    """The status and the answer. A body makes it a POST."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-").title(): value for name, value in headers.items()}
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"} | headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = direct.open(request, timeout=PATIENCE_S)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        text = response.read().decode()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(text) if is_json else text


@contextmanager
def process(log, command, **variables):
    with log.open("w") as output:
        environment = os.environ | variables
        running = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        yield running
    except BaseException:
        print(f"{command}:\n{log.read_text()[-3000:]}", file=sys.stderr)
        raise
    finally:
        running.kill()
        running.wait()


def corewatch(*arguments):
    return [sys.executable, "-m", "corewatch", *map(str, arguments)]


def printed_address(running, log):
    def printed():
        assert running.poll() is None, log.read_text()
        return re.search(r"The board: (\S+)\n", log.read_text())

    return wait_for(printed, "the board's address")[1]


@contextmanager
def served(log, *arguments):
    """`corewatch demo` or `board` on a free port: the process, and the address that it prints."""
    with process(log, corewatch(*arguments, "--port", 0)) as running:
        yield running, printed_address(running, log)


@contextmanager
def threaded(app):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    server = TestServer(app)
    try:
        asyncio.run_coroutine_threadsafe(server.start_server(), loop).result()
        yield str(server.make_url("/"))
    finally:
        asyncio.run_coroutine_threadsafe(server.close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
