"""Drives the system's Firefox over WebDriver BiDi. Without one, the tests that use it skip.

Playwright needs a Firefox of its own making, so this speaks the few commands that the tests use.
"""

import itertools
import json
import shutil
import subprocess
import time

import pytest

SECONDS = 60
# Firefox must talk to the test's own server and to nothing else.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def eventually(get, what):
    """The first true value that `get` gives."""
    deadline = time.monotonic() + SECONDS
    while not (value := get()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.05)
    return value


class Tab:
    def __init__(self, connection):
        self.connection, self.numbers, self.complaints = connection, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        number = next(self.numbers)
        self.connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.connection.recv(SECONDS))).get("id") != number:
            if reply["params"]["level"] == "error":
                self.complaints.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def command(self, method, **params):
        return self.send(method, context=self.context, **params)

    def open(self, url, width=1200, height=900):
        self.command("browsingContext.setViewport", viewport={"width": width, "height": height})
        self.command("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self.context}
        reply = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def value(self, expression):
        return self.evaluate(expression).get("value")

    def element(self, selector):
        return {"sharedId": self.evaluate(f"document.querySelector({selector!r})")["sharedId"]}

    def text(self, selector):
        """The text of an element, once it is on show and has any."""
        shown = f"[...document.querySelectorAll({selector!r})].find((e) => e.checkVisibility())"
        return eventually(lambda: self.value(f"{shown}?.innerText"), selector)

    def drag(self, selector, *offsets):
        """Press the mouse at the first offset from the element's centre; lift it at the last."""
        self.evaluate(f"document.querySelector({selector!r}).scrollIntoView({{block: 'center'}})")
        origin = {"type": "element", "element": self.element(selector)}
        first, *rest = (
            {"type": "pointerMove", "x": x, "y": y, "origin": origin} for x, y in offsets
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [first, down, *rest, up]}
        self.command("input.performActions", actions=[mouse])

    def click(self, selector):
        self.drag(selector, (0, 0))

    def type(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.command("input.performActions", actions=[{"type": "key", "id": "k", "actions": keys}])

    def choose(self, selector, *paths):
        self.command("input.setFiles", element=self.element(selector), files=list(map(str, paths)))

    def fits_its_width(self):
        return self.value("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A tab that fails its module's tests at any script error."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("Firefox is not installed")
    connect = pytest.importorskip("websockets.sync.client").connect
    profile = tmp_path_factory.mktemp("firefox")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    process = subprocess.Popen([path, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        announced = profile / "WebDriverBiDiServer.json"
        text = eventually(lambda: announced.exists() and announced.read_text(), "Firefox to start")
        address = "ws://{ws_host}:{ws_port}/session".format(**json.loads(text))
        with connect(address, proxy=None, max_size=None) as connection:
            tab = Tab(connection)
            yield tab
            assert tab.complaints == []
    finally:
        process.terminate()
        process.wait()
