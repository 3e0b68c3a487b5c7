"""A simulated provider that can double a number, and experiments to put to it."""

import re

import pytest

from ledger_core.reading.ledgers import LedgerSet
from ledger_core.wire.registry import PROVIDERS
from tests.support.ledgers import MODEL, small_plan, sums
from tests.support.providers import SimulatedProviders

KEY = "sk-a-secret-key-of-the-usual-length"


def doubling(system, user):
    return f"It is {2 * int(re.search('[0-9]+|$', user)[0] or 0)}"


@pytest.fixture
def server(monkeypatch):
    for provider in PROVIDERS.values():
        for name in (*provider.key_variables, *provider.base_url_variables):
            monkeypatch.delenv(name, raising=False)
    with SimulatedProviders(answer=doubling) as started:
        yield started


def chat_request(text):
    return {"model": MODEL, "messages": [{"role": "user", "content": text}]}


def frozen(ledger, count=2, **changes):
    experiment = ledger.preregister(small_plan(**changes))
    experiment.freeze(sums(count))
    return experiment


def audited(ledger, experiment):
    """The analysis, once the audit's own sums have agreed with it."""
    findings = experiment.analyse()
    assert LedgerSet(ledger.folder).refresh().find(experiment.name).report.disagreements == []
    return findings
