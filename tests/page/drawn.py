"""Runs the page without a browser, and reads what it drew."""

from html.parser import HTMLParser
from pathlib import Path

from streamlit.testing.v1 import AppTest

ROOT = Path(__file__).parents[2]


class Drawn(HTMLParser):
    def __init__(self, monkeypatch, events, experiment=None, **address):
        super().__init__()
        monkeypatch.setenv("SCIENCE_ENGINE_EVENTS", str(events))
        self.app = AppTest.from_file(str(ROOT / "streamlit_app.py"), default_timeout=120)
        if experiment is not None:
            self.app.query_params["experiment"] = experiment
        self.app.query_params.update(address)
        self.again()

    def again(self):
        self.app.run()
        assert not self.app.exception
        self.tags, self._words = [], []
        for element in self.app.main.get("html"):
            self.feed(element.proto.body)
        self.exact = "".join(self._words)
        self.text = " ".join(self.exact.split())
        return self

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag in ("td", "th", "dd", "dt", "p", "li", "div", "small", "h1", "h2", "h3", "h4"):
            self._words.append(" ")

    def handle_data(self, data):
        self._words.append(data)

    def between(self, start, end):
        return self.text[self.text.index(start) :].partition(end)[0]
