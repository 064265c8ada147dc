"""The page of `patchdex serve`, in Chromium and in Firefox."""

import base64
import os
import shutil
from pathlib import Path

import patchdex
import pytest
from PIL import Image
from selenium.webdriver import Keys

# It hands files to the page as a browser does. A folder cannot be made by a script, so its entry is a
# stand-in.
HAND_OVER = """
const [kind, named, isFolder] = arguments;
const files = named.map(([name, text]) => new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
const entries = files.map((file) => ({ isFile: true, name: file.name, file: (give) => give(file) }));
const folder = { isDirectory: true, createReader: () => ({ readEntries: (give) => give(entries.splice(0)) }) };
const items = (isFolder ? [folder] : entries).map((entry) => ({ webkitGetAsEntry: () => entry }));
const transfer = { files: isFolder ? [] : files, items };
dispatchEvent(Object.assign(new Event(kind), { dataTransfer: transfer, clipboardData: transfer }));
"""


@pytest.fixture
def page(browser, server):
    browser.resize(1400)
    browser.open(server.address)
    browser.find("#name", "astronaut.png")
    yield browser
    assert not browser.run("return window.errors")


def show(page, name):
    page.press("/", f"{name} ", Keys.ENTER)
    page.find("#count", "1 photo")
    page.find("#name", name)


def hand_over(page, kind, *names, is_folder=False):
    named = [[name, base64.b64encode(Path(name).read_bytes()).decode()] for name in names]
    page.run(HAND_OVER, kind, named, is_folder)


def crop(name):
    Image.open(f"photos/{name}.png").crop((200, 100, 320, 220)).save(f"{name}.jpg")
    return f"{name}.jpg"


def wait_for_picture(page, width):
    page.until(lambda: page.find("#photo").get_property("naturalWidth") == width)


def test_clicks_keys_and_the_back_button_move_through_views(page):
    show(page, "chelsea")
    page.drag((175, 103), (175, 103))
    page.find("#results h3", "The patch at 173, 101 and its 96 bits")
    page.press("g")
    page.find("#results h3", "175, 100")
    assert len(page.all(".bits i")) == 96
    assert page.texts(".hits a")[0].startswith("0 bits")
    page.find("#wipe").click()
    page.find("#divider")
    page.press(Keys.ARROW_LEFT)
    page.find("#results h3", "170, 100")
    page.find(".hits a", "coffee.png").click()
    page.find("#name", "coffee.png")
    page.driver.back()
    page.find("#results h3", "170, 100")


def test_the_address_holds_the_whole_view(page):
    page.slide("#wipe", 30)
    for selector in ["#snap", "#varied", "#larger"]:
        page.find(selector).click()
    page.until(lambda: "zoom=2" in page.driver.current_url)
    page.open(page.driver.current_url)
    page.find("#zoom", "2×")
    assert page.find("#decoded").get_property("naturalWidth") == 512
    assert page.find("#wipe").get_property("value") == "30"
    assert page.find("#snap").is_selected() and not page.find("#varied").is_selected()


def test_the_list_follows_a_photo_far_down_and_is_one_stop_for_tab(page, photos, server):
    for number in range(500):
        Image.new("RGB", (10, 10), (number % 256, number // 2, 0)).save(f"photos/z{number:03}.png")
    photos.update("photos")
    page.find("#count", "506 photos")
    page.open(f"{server.address}#photo=0&name=photos/z400.png")
    page.find("#tiles .current", "z400.png")
    page.press("j")
    page.find("#tiles .current", "z401.png")
    page.find("#filter").click()
    page.press(Keys.TAB, Keys.TAB)
    assert page.driver.switch_to.active_element.get_attribute("id") == "wipe"


def test_a_located_image_stays_until_escape(page, photos, workspace):
    page.all("#file")[0].send_keys(str(workspace / crop("coffee")))
    page.find("#uploads .places a", "coffee.png").click()
    page.find("#name", "coffee.png")
    page.driver.back()
    shutil.copy("photos/chelsea.png", "photos/<img src=x onerror=throw(1)>.png")
    photos.update("photos")
    page.find("#tiles small", "<img src=x onerror=throw(1)>.png")
    show(page, "chelsea")
    page.find("#uploads .places a", "coffee.png")
    page.press(Keys.ESCAPE)
    page.until(lambda: page.texts("#uploads") == [""])


@pytest.mark.parametrize(("kind", "is_folder"), [("drop", False), ("drop", True), ("paste", False)])
def test_every_dropped_or_pasted_file_is_answered(page, kind, is_folder):
    Path("notes.txt").write_text("text")
    hand_over(page, kind, crop("coffee"), "notes.txt", crop("chelsea"), is_folder=is_folder)
    page.find("#uploads .places a", "chelsea.png")
    page.find("#uploads .places a", "coffee.png")
    page.find("#uploads .error", "not an image")


def test_it_recovers_from_a_stop_and_shows_another_index_on_the_same_port(page, server):
    wait_for_picture(page, 512)
    server.stop()
    page.find("#info", "does not answer")
    shutil.copy("photos/chelsea.png", "photos/astronaut.png")
    patchdex.Collection.build("other", "photos/astronaut.png")
    server.start("other")
    page.find("#info", "1 photo")
    wait_for_picture(page, 451)


def test_the_open_photo_is_followed_when_it_is_overwritten_and_indexed_again(page, photos, server):
    shutil.copy("photos/chelsea.png", "photos/astronaut.png")
    page.find("#remarks", "file changed")
    photos.update("photos")
    page.find("#remarks", "451×300")
    wait_for_picture(page, 451)
    page.open(f"{server.address}#photo=12345")
    page.find("#notice", "this photo is not in the index")


def test_a_reconstruction_that_is_late_or_fails_says_so(page):
    page.run("""
        const real = window.fetch.bind(window);
        const late = new Promise((_, reject) => (window.fail = () => reject(new Error("no room"))));
        window.fetch = (address, options) => (address.includes("/decoded") ? late : real(address, options));
    """)
    page.slide("#wipe", 100)
    page.find("#rebuilding", "Rebuilding")
    page.run("window.fail()")
    page.find("#rebuilding", "no room")
    assert not page.all("#decoded")[0].is_displayed()


def test_a_box_tells_its_other_places_their_folders_and_its_lookalikes(page, photos):
    show(page, "chelsea")
    page.drag((130, 80), (220, 150))
    page.find("#results h3", "Nowhere else")
    page.find(".lookalikes a", "rmse")
    page.press(Keys.ARROW_DOWN)
    page.until(lambda: "box=130%2C81%2C90%2C70" in page.driver.current_url)
    for number in range(205):
        os.makedirs(f"photos/{number}")
        os.link("photos/chelsea.png", f"photos/{number}/cat.png")
    photos.update("photos")
    page.find("#results h3", "Found in 205 other places; the best")
    folders = page.texts("#results .places .folder")
    assert len(set(folders)) == len(folders) > 100


def test_a_box_wider_than_4096_pixels_is_located(page, photos):
    wide = Image.open("photos/coffee.png").resize((4800, 900))
    wide.save("photos/wide.jpg")
    wide.save("photos/other.jpg", quality=60)
    photos.update("photos")
    page.find("#count", "8 photos")
    show(page, "wide")
    page.drag((100, 100), (4700, 800))
    page.find("#results .places a", "other.jpg")


def test_groups_and_a_photos_relatives_are_shown(page, photos):
    Image.open("photos/coffee.png").rotate(25).save("photos/turned.jpg")
    photos.update("photos")
    page.find("#count", "7 photos")
    # A changed file and one that is not indexed leave the groups in place.
    Image.open("photos/chelsea.png").save("photos/turned.jpg")
    shutil.copy("photos/rocket.jpg", "photos/new.jpg")
    page.find("#groups").click()
    page.find("#review .status", "1 of 1 group")
    page.find("#review figcaption", "file changed").find_element("css selector", "a").click()
    page.find("#name", "turned.jpg")
    page.find("#results .places a", "coffee.png")


@pytest.mark.parametrize("width", [390, 960, 1400])
def test_it_is_usable_in_any_window_and_with_a_long_name(page, photos, width):
    name = "a-very-long-name-" * 12
    shutil.copy("photos/chelsea.png", f"photos/{name}.png")
    photos.update("photos")
    os.remove(f"photos/{name}.png")
    page.resize(width)
    page.find("#count", "7 photos")
    show(page, "a-very-long")
    page.drag((175, 103), (175, 103))
    results = page.find("#results h3", "The patch at").rect
    remarks = page.find("#remarks", "file gone").rect
    assert page.find("#frame").rect["width"] >= 300
    assert results["y"] < 800 and remarks["x"] + remarks["width"] <= width
    assert not page.scrolls_sideways()
    tile = page.find("#tiles a")
    assert all(line.rect["width"] <= tile.rect["width"] for line in page.all("#tiles a small"))


def is_inside(page, inner, outer):
    a, b = page.box(inner), page.box(outer)
    return all(
        b[start] - 1 <= a[start] <= b[end] for start, end in [("left", "right"), ("top", "bottom")]
    )


def test_a_zoomed_view_follows_the_patch_is_restored_and_has_true_pixels(page, photos):
    Image.open("photos/coffee.png").resize((6000, 1000)).save("photos/wide.jpg")
    photos.update("photos")
    page.find("#count", "7 photos")
    show(page, "wide")
    page.drag((3000, 500), (3000, 500))
    page.press(*"+++++")
    page.run(
        "const {replaceState} = history; window.calls = 0; history.replaceState = (...all) => (calls++, replaceState.apply(history, all))"
    )
    page.run(
        "for (let i = 0; i < 200; i++) dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'}))"
    )
    page.find("#results h3", "The patch at 3")
    page.until(
        lambda: (
            is_inside(page, "#mark", "#stage")
            and page.run("return document.querySelector('#stage').scrollLeft") > 0
        )
    )
    assert page.run("return calls") < 20
    page.run("document.querySelector('#stage').scrollBy(-2000, 0)")
    left = page.box("#frame")["left"]
    page.until(lambda: "center=2" in page.driver.current_url)
    page.open(page.driver.current_url)
    detail = page.find("#detail")
    assert page.box("#frame")["left"] == pytest.approx(left, abs=5)
    assert page.box("#detail")["width"] / detail.get_property("naturalWidth") == pytest.approx(
        page.box("#frame")["width"] / 6000, 0.01
    )


def test_the_newest_answer_is_in_view_and_the_slider_is_steady(page):
    page.resize(1280, 500)
    slider = page.box("#wipe")
    page.slide("#wipe", 50)
    assert page.box("#wipe") == slider
    for name in ["coffee", "chelsea"]:
        hand_over(page, "drop", crop(name))
        page.find("#uploads .places a", f"{name}.png")
        assert is_inside(page, "#uploads h3", "aside") and len(page.all("#uploads .upload")) == 1
        page.drag((200, 100), (200, 100))
        page.find("#results h3", "The patch at")
        page.until(lambda: is_inside(page, "#results h3", "aside"))
        page.run("document.querySelector('aside').scrollBy(0, 400)")
    page.drag((100, 100), (120, 120))
    page.find("#results .notice", "too small")
    assert is_inside(page, "#results .notice", "aside")
