"""Times the board with a large fleet of drills: python -m tools.board_timing [--units 1000]"""

import argparse
import asyncio
import shutil
import statistics
import time

from aiohttp.test_utils import TestClient, TestServer
from playwright.async_api import async_playwright

from corewatch.demo import Demo
from monitor.bundle import load_bundle
from producers.exercise import Exercise

REDRAW = """() => {
  const began = performance.now();
  dispatchEvent(new Event("redraw"));
  document.body.offsetHeight;
  return performance.now() - began;
}"""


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
    demo.fleet.stale_after_s = 3600
    return demo


async def measure(demo: Demo) -> None:
    async with TestClient(TestServer(demo.application(None))) as client, async_playwright() as run:
        for path in ("fleet", "unit?name=unit-0001", "why?name=unit-0001"):
            times = []
            for _ in range(15):
                began = time.perf_counter()
                async with client.get(f"/api/v1/{path}", raise_for_status=True) as response:
                    size = len(await response.read())
                times.append(1000 * (time.perf_counter() - began))
            print(f"GET {path}: {statistics.median(times):.0f} ms, {size / 1000:.0f} kB")
        browser = await run.chromium.launch(executable_path=shutil.which("chromium"))
        page, began = await browser.new_page(), time.perf_counter()
        await page.goto(str(client.make_url("/")))
        await page.wait_for_selector(".row")
        print(f"first view: {1000 * (time.perf_counter() - began):.0f} ms")
        print(
            f"redraw: {statistics.median([await page.evaluate(REDRAW) for _ in range(15)]):.0f} ms"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--every", type=int, default=10, help="one in so many has an accident")
    options = parser.parse_args()
    asyncio.run(measure(fleet_of(options.units, options.every)))
