"""Headless Chromium and Firefox, and the few things that the tests do with a page."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

TIMEOUT_SECONDS = 20


def launch(name):
    # The system's browsers need the system's libraries.
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("--headless")
        service = webdriver.FirefoxService(shutil.which("geckodriver"), env=environment)
    else:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.add_argument("--headless")
        options.add_argument("--no-sandbox")
        options.add_argument("--disable-dev-shm-usage")
        service = webdriver.ChromeService(shutil.which("chromedriver"), env=environment)
    options.enable_bidi = True
    return (webdriver.Firefox if name == "firefox" else webdriver.Chrome)(options, service)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        self.run("window.errors = []; onerror = (message) => errors.push(message)")

    def resize(self, width, height=800):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def until(self, condition, describe=lambda: ""):
        wait = WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05, [StaleElementReferenceException])
        try:
            return wait.until(lambda _: condition())
        except Exception as error:
            raise AssertionError(describe()) from error

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, text=""):
        """The first element that shows `text`, once there is one."""

        def having():
            shown = (node for node in self.all(selector) if node.is_displayed())
            return next((node for node in shown if text in node.get_property("textContent")), None)

        return self.until(having, lambda: f"{selector} has no {text!r}: {self.texts(selector)}")

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        )
        return self.run(script, selector)

    def box(self, selector):
        """Where an element is seen in the window, after any transform."""
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def drag(self, start, end):
        """Drags between two pixels of the open photo, or clicks if they are the same."""
        frame = self.box("#frame")
        scale = frame["width"] / int(self.texts("#remarks")[0].split("×")[0])
        actions = ActionChains(self.driver)
        pointer = actions.w3c_actions.pointer_action
        for (x, y), then in [(start, pointer.pointer_down), (end, pointer.pointer_up)]:
            pointer.move_to_location(
                round(frame["x"] + (x + 0.5) * scale), round(frame["y"] + (y + 0.5) * scale)
            )
            then()
        actions.perform()

    def slide(self, selector, value):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run(script, self.find(selector), value)

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth > innerWidth")
