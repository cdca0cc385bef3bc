"""Headless Chromium, driven as a user would."""

import os
from urllib.parse import parse_qs, urlsplit

from .commands import wait_until
from .requirements import require, unavailable

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.common.by import By
    from selenium.webdriver.common.keys import Keys
except ImportError:
    webdriver = Keys = None

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,960"]
ROW_HEIGHT = 20


class Browser:
    def __init__(self, downloads, *flags):
        if not webdriver:
            unavailable("needs python3-selenium: run `make deps`")
        options = webdriver.ChromeOptions()
        options.binary_location = require("chromium")
        for flag in (*FLAGS, *flags, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads),
                                                  "profile.default_content_setting_values.automatic_downloads": 1})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = downloads
        self.driver = webdriver.Chrome(service=Service(require("chromedriver"), env={**os.environ, "TZ": "UTC"}),
                                       options=options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        self.settle()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def settle(self):
        """Waits until the page has no query outstanding."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        wait_until(lambda: not self.run("return document.querySelector('[aria-busy=true]') !== null"), "the page")

    def errors(self):
        """What was logged since the last call, other than refused queries."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and not (entry["source"] == "network" and "/v1/" in entry["message"])]

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".filter(found => found.checkVisibility()).map(found => found.innerText)", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def press(self, label, within=""):
        """Clicks the button that is shown with this label."""
        found = self.run("return [...document.querySelectorAll(arguments[1])]"
                         ".find(found => found.checkVisibility() && found.textContent === arguments[0])",
                         label, f"{within} button")
        assert found, f"there is no button '{label}'"
        self.run("arguments[0].scrollIntoView({block: 'nearest'})", found)  # the driver ignores a table's fixed head
        found.click()
        self.settle()

    def choose(self, selector, value):
        self.find(f'{selector} option[value="{value}"]').click()
        self.settle()

    def type(self, *keys, holding=None):
        actions = webdriver.ActionChains(self.driver)
        (actions.key_down(holding).send_keys(*keys).key_up(holding) if holding else actions.send_keys(*keys)).perform()
        self.settle()

    def add_filter(self, name, text):
        self.type("f")
        self.choose("#filter-name", name)
        self.find("#filter-value").send_keys(text, Keys.ENTER)
        wait_until(lambda: not self.texts("dialog"), "the dialog to close")
        self.settle()

    def _move(self, actions, selector, across, down):
        box = self.find(selector).rect
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + across * box["width"], box["y"] + down)
        actions.w3c_actions.key_action.pause()
        return actions

    def drag(self, start, end, holding=None):
        """On the timeline, between two fractions of its width."""
        actions = webdriver.ActionChains(self.driver, duration=0)
        if holding:
            actions.key_down(holding)
        self._move(self._move(actions, ".plot", start, 60).click_and_hold(), ".plot", end, 60).release()
        (actions.key_up(holding) if holding else actions).perform()
        self.settle()

    def point(self, row, across=0.02, click=False):
        """At a box of the flame graph. Gives its tooltip's lines."""
        actions = webdriver.ActionChains(self.driver, duration=0)
        self._move(actions, ".flame canvas", across, (row + 0.5) * ROW_HEIGHT).perform()
        lines = self.text("#tooltip").splitlines()
        if click:
            actions.click().perform()
            self.settle()
        return lines

    def state(self):
        """The address's parameters; of those that repeat, the last."""
        return {name: values[-1] for name, values in parse_qs(urlsplit(self.driver.current_url).query).items()}

    def downloaded(self, suffix):
        """Takes the file away once it is there, and gives its bytes."""
        path = self.downloads / f"profile.{suffix}"
        wait_until(lambda: path.exists() and path.stat().st_size > 0, path.name)
        contents = path.read_bytes()
        path.unlink()
        return contents

    def download(self, name, suffix):
        """From the open dialog."""
        self.press(name)
        return self.downloaded(suffix)

    def functions(self):
        """The names in the table, in order."""
        return self.texts(".functions tbody button")

    def groups(self):
        """The names in the tab of groups, in order."""
        return self.texts("#groups td:first-child")
