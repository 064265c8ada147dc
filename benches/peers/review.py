"""The report of `overlap` with 10,000 groups, in Chromium."""

import sys

import numpy as np
from common import ROOT, WORK, fresh, patchdex, table
from PIL import Image

sys.path.append(str(ROOT / "tests/python"))
from browser import Page, launch  # noqa: E402

GROUP_COUNT = 10_000
OPEN_SCRIPT = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
# The longest time between two frames, while each scrolls by 40 pixels.
SCROLL_SCRIPT = """
const nextFrame = () => new Promise(requestAnimationFrame);
(async () => {
  let [last, longest] = [await nextFrame(), 0];
  for (let frame = 0; frame < 150; frame++) {
    scrollBy(0, 40);
    const now = await nextFrame();
    [last, longest] = [now, Math.max(longest, now - last)];
  }
  return longest;
})().then(arguments[0]);
"""
CLICK_SCRIPT = """const start = performance.now();
document.querySelector(arguments[0]).click();
document.body.offsetHeight;
return performance.now() - start;"""


def measure_report() -> list[object]:
    """Each group is two equal files of smooth noise, which have as many bytes as thumbnails of photos."""
    (directory := fresh("groups")).mkdir()
    random = np.random.default_rng(0)
    for number in range(GROUP_COUNT):
        noise = Image.fromarray(random.integers(256, size=(18, 24, 3), dtype=np.uint8))
        noise.resize((96, 72)).save(path := directory / f"{number}.jpg")
        path.with_suffix(".jpeg").hardlink_to(path)
    patchdex("overlap", directory, "--html", report := WORK / "groups.html")
    with launch("chromium") as driver:
        page = Page(driver)
        page.resize(1280)
        page.open(report.as_uri())
        page.find(".status", f"{GROUP_COUNT:,} groups")
        opening = driver.execute_async_script(OPEN_SCRIPT) / 1000
        scrolling = driver.execute_async_script(SCROLL_SCRIPT)
        clicks = [
            page.run(CLICK_SCRIPT, name) for name in (".pager .next", ".start", "dialog .same")
        ]
    return [report.stat().st_size / 1e6, opening, float(scrolling), *map(float, clicks)]


HEADER = [
    "File, MB",
    "Opening, s",
    "Longest frame, ms",
    "Next page, ms",
    "Sorting, ms",
    "A decision, ms",
]
table("A report of 10,000 groups", HEADER, [measure_report()])
