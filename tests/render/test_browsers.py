"""The page's controls in Chromium, Firefox and WebKit, each driven by its own WebDriver."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import fourfold
from fourfold.render.page import to_html
from fourfold.wording import number

ENTER, BACKSPACE = "\ue007", "\ue003"
pytestmark = pytest.mark.filterwarnings("ignore")  # Marionette's


class Chromium:
    def __init__(self, page):
        self.open, self.back, self.click = page.goto, page.go_back, page.click
        self.page = page

    def run(self, expression):
        return self.page.evaluate(expression)

    def type(self, selector, keys):
        for key in "End", *keys:
            self.page.press(selector, {ENTER: "Enter", BACKSPACE: "Backspace"}.get(key, key))


class Firefox:
    def __init__(self, session):
        self.open, self.back, self.session = session.navigate, session.go_back, session

    def run(self, expression):
        return self.session.execute_script(f"return {expression}")

    def click(self, selector):
        self.session.find_element("css selector", selector).click()

    def type(self, selector, keys):
        self.session.find_element("css selector", selector).send_keys(keys)


class WebKit:
    def __init__(self, port):
        self.address = f"http://127.0.0.1:{port}/session"
        for _ in range(100):
            try:
                self.address += "/" + self.post("", capabilities={})["sessionId"]
                return
            except OSError:
                time.sleep(0.1)
        pytest.fail("WebKitWebDriver did not start")

    def post(self, path, **body):
        request = Request(self.address + path, json.dumps(body).encode())
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
                return json.load(answer)["value"]
        except HTTPError as error:
            pytest.fail(f"{path}: {error.read()}")

    def open(self, url):
        self.post("/url", url=url)

    def back(self):
        self.post("/back")

    def run(self, expression):
        return self.post("/execute/sync", script=f"return {expression}", args=[])

    def element(self, selector):
        [name] = self.post("/element", using="css selector", value=selector).values()
        return f"/element/{name}"

    def click(self, selector):
        self.post(self.element(selector) + "/click")

    def type(self, selector, keys):
        self.post(self.element(selector) + "/value", text=keys)


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def firefox(folder):
    marionette = pytest.importorskip("marionette_driver.marionette")
    program, log = installed("firefox-esr", "firefox"), str(folder / "firefox.log")
    session = marionette.Marionette(bin=program, port=0, headless=True, gecko_log=log)
    try:
        session.start_session()
        yield Firefox(session)
    finally:
        session.cleanup()


@contextmanager
def webkit():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [installed("xvfb-run"), "-a", installed("WebKitWebDriver"), f"--port={port}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as driver:
        try:
            yield WebKit(port)
        finally:
            os.killpg(driver.pid, signal.SIGTERM)


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def window(request, tmp_path_factory):
    if request.param == "chromium":
        with request.getfixturevalue("browser").new_page(offline=True) as page:
            yield Chromium(page)
        return
    with firefox(tmp_path_factory.mktemp("log")) if request.param == "firefox" else webkit() as one:
        yield one


@pytest.fixture(scope="module")
def pages(tmp_path_factory, claims, thousand):
    folder = tmp_path_factory.mktemp("pages")
    texts = {"claims": to_html(claims), "thousand": to_html(thousand), "other": "<p>Elsewhere"}
    for name, text in texts.items():
        (folder / f"{name}.html").write_text(text, encoding="utf-8")
    return {name: (folder / f"{name}.html").as_uri() for name in texts}


def read(window, selector, what="textContent"):
    return window.run(f"[...document.querySelectorAll('{selector}')].map(one => one.{what})")


def test_sorting_finding_and_going_back_keep_each_other_s_state(window, pages):
    def classes():
        return list(map(int, read(window, "#classes tbody tr:not([hidden]) th")))

    finder, head = "#classes input", "#classes thead th:first-child button"
    matching = [label for label in range(999, -1, -1) if "66" in str(label)]
    window.open(pages["thousand"])
    window.run("document.querySelector('#classes .scroll').scrollTop = 5000")
    window.click(head)
    assert read(window, "#classes .scroll", "scrollTop") == [0]
    window.click(head)
    window.type(finder, "66")
    assert classes() == matching
    window.open(pages["other"])
    window.back()
    assert classes() == matching and read(window, finder, "value") == ["66"]
    assert read(window, "#classes h3") == ["Classes, by Class, reversed (19 of 1,000 match “66”)"]
    window.type(finder, 2 * BACKSPACE)
    assert classes() == list(range(999, -1, -1))


def test_the_slider_s_figures_are_those_of_the_threshold_in_its_box(window, pages, claims_options):
    def assert_honest():
        threshold = float(read(window, box, "value")[0])
        report = fourfold.evaluate("y_true", score="score_a", threshold=threshold, **claims_options)
        assert read(window, "[data-field=cost]")[0] == number(report["cost"].value)
        return threshold

    box = ".slider [type=text]"
    window.open(pages["claims"])
    assert assert_honest() == 0.00485
    window.click(".stops button:nth-child(2)")
    assert assert_honest() == 0.07437
    window.run(f"document.querySelector('{box}').value = ''")
    window.type(box, "0.0161")
    assert read(window, "[data-field=cost]")[0] in ("…", "75,603")
    window.type(box, ENTER)
    typed = assert_honest()
    assert typed == pytest.approx(0.0161, abs=2e-4)
    window.open(pages["other"])
    window.back()
    assert assert_honest() == typed
