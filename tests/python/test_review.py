"""The review view, in the report of `overlap` and in `serve`, in Chromium and in Firefox."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import patchdex
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

HOSTILE_NAME = 'photos/=<b>"cat",<!--'
READ_DOWNLOAD = """
const [selector, done] = arguments;
URL.createObjectURL = (blob) => (blob.text().then(done), "#");
HTMLAnchorElement.prototype.click = () => {};
document.querySelector(selector).click();
"""


def run_overlap(*arguments):
    command = [sys.executable, "-m", "patchdex", "overlap", *arguments]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture
def pairs(workspace, request):
    """An identical pair, a copy and a variant. Each test has other names, since decisions are stored."""
    suffix = abs(hash(request.node.name))
    shutil.copy("photos/chelsea.png", f"{HOSTILE_NAME}{suffix}.png")
    Image.open("photos/coffee.png").resize((400, 267)).save(f"photos/small{suffix}.jpg")
    variant = Image.open("photos/astronaut.png")
    variant.paste(Image.open("photos/coffee.png").crop((200, 100, 280, 180)), (40, 400))
    variant.resize((300, 300)).rotate(90).save(f"photos/variant{suffix}.jpg", quality=90)


@pytest.fixture(params=["report", "server"])
def address(request, pairs, workspace):
    if request.param == "server":
        return f"{request.getfixturevalue('server').address}#groups=1"
    run_overlap("photos", "--html", "report.html")
    return (workspace / "report.html").as_uri()


def tab_to(browser, class_name):
    for _ in range(20):
        browser.press(Keys.TAB)
        if browser.run("return document.activeElement.className") == class_name:
            return browser.press(Keys.ENTER)
    raise AssertionError(f"Tab does not reach {class_name}")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_keyboard_decides_pairs_and_the_list_is_that_of_drop(browser, address, width):
    browser.resize(width)
    browser.open(address)
    browser.find(".removals summary", "2 files to remove")
    assert browser.texts(".groups h2") == [
        f"{kind}: 1 group" for kind in ["identical", "copy", "variant"]
    ]
    assert HOSTILE_NAME in browser.texts("article")[0] and not browser.scrolls_sideways()
    tab_to(browser, "start")
    for kind, key in zip(
        ["copy", "variant", "identical", "variant", "identical"], "ddusd", strict=True
    ):
        browser.find("dialog h2", f": {kind}")
        assert browser.box("dialog .close")["bottom"] < 800
        browser.press(key)
    browser.find(".status", "Decided: 3 of 3")

    browser.open(address)
    browser.find(".removals summary", "1 file to remove")
    for name, selector in [("decisions.csv", ".export"), ("list.txt", ".list")]:
        Path(name).write_text(browser.driver.execute_async_script(READ_DOWNLOAD, selector))
    run_overlap("photos", "--decisions", "decisions.csv", "--drop", "drop.txt")
    listed = Path("list.txt").read_text()
    assert listed == Path("drop.txt").read_text() and listed.startswith("photos/variant")
    assert (
        patchdex.overlap("photos", drop=True, decisions="decisions.csv").drop == listed.splitlines()
    )
    assert not browser.run("return errors")


def test_a_pair_is_aligned_at_any_size_and_its_change_is_highlighted(browser, pairs, workspace):
    run_overlap("photos", "--html", "report.html")
    browser.resize(1280)
    browser.open((workspace / "report.html").as_uri())
    Select(browser.find("[name=kind]")).select_by_value("variant")
    browser.find(".pairs button", "variant").click()
    browser.find('.stage[aria-busy="false"]')
    script = """const canvas = document.querySelector(".highlight");
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return [...Array(data.length / 4).keys()].filter((i) => data[4 * i + 3]).map((i) => [i % canvas.width, i / canvas.width | 0])"""
    cells = browser.run(script)
    # The pasted square lies at the bottom right of the turned image, whose side is 80 cells.
    assert len(cells) > 60 and sum(x > 58 and y > 58 for x, y in cells) > 0.9 * len(cells)
    browser.press("b")
    browser.resize(700)
    first, second = browser.run(
        "return [...document.querySelectorAll('.highlight')].map((node) => node.getBoundingClientRect().toJSON())"
    )
    assert first == second and first["width"] < 700


def test_the_leaked_image_comes_first_and_is_not_listed_and_every_group_can_be_reached(
    browser, workspace
):
    Path("test").mkdir()
    shutil.copy("photos/chelsea.png", "test/z.png")
    run_overlap("photos", "test", "--html", "report.html")
    browser.open((workspace / "report.html").as_uri())
    assert "test/z.png" in browser.find("article figure").text
    assert browser.texts(".removals bdi") == ["photos/chelsea.png"]

    page = Path("report.html").read_text()
    text = re.search('application/json">(.*)</script>', page)[1]
    data = json.loads(text) | {
        "removals": None,
        "groups": [[2 * n, 2 * n + 1] for n in range(1000)],
    }
    data["photos"] = [data["photos"][1] | {"name": f"{n}.png", "source": None} for n in range(2000)]
    data["pairs"] = [data["pairs"][0] | {"photos": own, "key": str(own)} for own in data["groups"]]
    Path("large.html").write_text(page.replace(text, json.dumps(data)))
    browser.open((workspace / "large.html").as_uri())
    browser.find("[name=page]").send_keys("00", Keys.ENTER)
    browser.find("article:last-child", "1999.png")
