"""Processor time of the board with a large fleet of drills: python -m tools.board_timing"""

import argparse
import asyncio
import shutil
import statistics
import time
from itertools import pairwise

from aiohttp.test_utils import TestClient, TestServer
from playwright.async_api import Page, async_playwright

from corewatch.demo import Demo
from monitor.board.guard import Tokens
from monitor.bundle import load_bundle
from producers.simulation.exercise import Exercise

REDRAW = 'dispatchEvent(new Event("redraw")), document.body.offsetHeight'
REPEATS = 9


def fleet_of(units: int, every: int) -> Demo:
    """One unit in `every` has an accident, some twenty snapshots old."""
    bundle = load_bundle()
    exercise = Exercise(bundle, bundle.plant.period_s)
    normal, *scenarios = exercise.sizes
    for number in range(units):
        scenario = normal if number % every else scenarios[number // every % len(scenarios)]
        exercise.drill(f"unit-{number + 1:04}", scenario, None)
    demo = Demo(exercise)
    for _ in range(20):
        demo.step(1)
    demo.fleet.stale_s = 3600
    return demo


async def requests(client: TestClient) -> None:
    for path in ("fleet", "unit?name=unit-0001", "why?name=unit-0001"):
        times = []
        for _ in range(REPEATS):
            began = time.process_time()
            async with client.get(f"/api/v1/{path}", raise_for_status=True) as response:
                size = len(await response.read())
            times.append(1000 * (time.process_time() - began))
        print(f"GET {path}: {statistics.median(times):.0f} ms, {size / 1000:.0f} kB")


async def drawing(page: Page, address: str) -> None:
    tools = await page.context.new_cdp_session(page)
    await tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def busy_ms() -> float:
        metrics = (await tools.send("Performance.getMetrics"))["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    await page.goto(address)
    await page.wait_for_selector(".row", timeout=120_000)
    readings = [await busy_ms()]
    for _ in range(REPEATS):
        await page.evaluate(REDRAW)
        readings.append(await busy_ms())
    redraw = statistics.median(after - before for before, after in pairwise(readings))
    print(f"first view: {readings[0]:.0f} ms, redraw: {redraw:.0f} ms")


async def measure(demo: Demo) -> None:
    async with (
        TestClient(TestServer(demo.application(Tokens()))) as client,
        async_playwright() as run,
    ):
        await requests(client)
        browser = await run.chromium.launch(executable_path=shutil.which("chromium"))
        await drawing(await browser.new_page(), str(client.make_url("/")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--every", type=int, default=10, help="one in so many has an accident")
    options = parser.parse_args()
    asyncio.run(measure(fleet_of(options.units, options.every)))
