"""Chromium and Firefox behind one small interface, each with its network off."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

PATIENCE_S = 240
# Work offline, and send anything that still tries to leave to a port where nothing listens.
_FIREFOX_SETTINGS = {
    "network.proxy.type": 1,
    "network.dns.disabled": True,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 1 for scheme in ("http", "ssl")},
}


class Tab:
    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not self.value(f"Boolean({condition})"):
            assert time.monotonic() < deadline, f"{condition} never held: {self.text('body')[:2000]}"
            time.sleep(0.02)

    def text(self, selector):
        return " ".join(self.value(f"document.querySelector({json.dumps(selector)}).innerText").split())

    def type(self, selector, text):
        box = f"document.querySelector({json.dumps(selector)})"
        self.value(f"{box}.value = {json.dumps(text)}")
        self.value(f'{box}.dispatchEvent(new Event("input", {{bubbles: true}}))')

    def open_checker(self, file):
        self.go(file.as_uri())
        self.wait('document.body.dataset.state == "ready"')
        return self

    def check(self, file):
        """Returns the status that the page shows, or None if it refused the file itself."""
        self.value('document.body.dataset.state = "ready"')
        self.choose(file)
        self.wait('["done", "refused"].includes(document.body.dataset.state)')
        status = self.value('document.querySelector("#result .verdict")?.dataset.status ?? null')
        return status and int(status)


class Chromium(Tab):
    def __init__(self, context):
        self.page, self.asked = context.new_page(), []
        context.on("request", lambda request: self.asked.append(request.url))

    def go(self, url):
        self.page.goto(url)

    def value(self, expression):
        return self.page.evaluate(expression)

    def choose(self, file):
        self.page.set_input_files("#file", file)


class Firefox(Tab):
    """By WebDriver BiDi. Playwright asks for commands that Debian's Firefox does not have yet."""

    def __init__(self, socket):
        self._socket, self._ids, self.asked = socket, count(1), []
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._send("session.subscribe", events=["network.beforeRequestSent"], contexts=[self._tab])

    def _send(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(PATIENCE_S))).get("id") != id:
            self.asked.append(reply["params"]["request"]["url"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def _evaluate(self, expression):
        done = self._send(
            "script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"]

    def go(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def value(self, expression):
        return json.loads(
            self._evaluate(f"(async () => JSON.stringify(await ({expression}) ?? null))()")["value"]
        )

    def choose(self, file):
        box = {"sharedId": self._evaluate('document.getElementById("file")')["sharedId"]}
        self._send("input.setFiles", context=self._tab, element=box, files=[str(file)])


@contextmanager
def chromium(browser):
    with browser.new_context(offline=True) as context:
        yield Chromium(context)


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is not on PATH"
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_SETTINGS.items()
    )
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline, note = time.monotonic() + PATIENCE_S, profile / "WebDriverBiDiServer.json"
            while not (note.exists() and note.read_text().rstrip().endswith("}")):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            address = f"ws://127.0.0.1:{json.loads(note.read_text())['ws_port']}/session"
            with connect(address, proxy=None, max_size=None, ping_interval=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
