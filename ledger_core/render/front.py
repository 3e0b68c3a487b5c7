"""What the front page says of a set of ledgers, as plain facts for `templates/front.html`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from ledger_core.reading.bill import total_in_words
from ledger_core.reading.experiment import ExperimentView, SeriesView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import facts
from ledger_core.render.choices import LABELS, current, families, is_open, newest_first
from ledger_core.render.facts import Facts
from ledger_core.render.pilots import is_ours, pilots
from ledger_core.render.series import in_a_row

PLAIN_HEADLINE = "What did these experiments find?"


def opening(ledgers: Sequence[LedgerView]) -> Facts:
    ours = pilots(ledgers)
    stated = (ledger.verification.headline for ledger in ledgers if ledger.verification)
    fallback = ours["question"] if ours else PLAIN_HEADLINE
    headline = os.environ.get("SCIENCE_ENGINE_HEADLINE") or next(filter(None, stated), fallback)
    return {"headline": headline, "pilots": ours}


def overview(ledgers: Sequence[LedgerView], now: datetime) -> Facts:
    """What was learnt, what is open, and what it cost."""
    experiments = current([view for ledger in ledgers for view in ledger.experiments])
    lone, by_series = grouped(sorted(ledgers, key=is_ours))
    labels = Counter(view.label for view in experiments)
    return {
        "labels": {label: labels[label] for label in LABELS if labels[label]},
        "open": dict(Counter(view.state(now) for view in experiments if is_open(view)).most_common()),
        "overdue": sum(view.is_overdue(now.date()) for view in experiments),
        "withdrawn": sum(view.stage == "withdrawn" for view in experiments),
        "series": [
            _account(series.name, [view for ledger in own for view in ledger.experiments])
            | {"latest": series.latest}
            for series, own in by_series
        ],
        "ledgers": [_account(ledger.name, ledger.experiments) for ledger in lone if ledger.experiments],
    }


def grouped(
    ledgers: Sequence[LedgerView], shown: ExperimentView | None = None
) -> tuple[list[LedgerView], list[tuple[SeriesView, list[LedgerView]]]]:
    """Those that stand alone, as that of the experiment `shown` does; then each series with its runs' own."""
    views = [shown] if shown else [view for ledger in ledgers for view in ledger.experiments]
    every = {view.series.latest: view.series for view in views if view.series}
    holding = {
        run.ledger: series
        for series in every.values()
        for run in series.runs
        if run.view and run.name == run.ledger
    }
    lone, by_series = [], dict[str, tuple[SeriesView, list[LedgerView]]]()
    for ledger in ledgers:
        if (series := holding.get(ledger.name)) and not (shown and shown.ledger == ledger.name):
            by_series.setdefault(series.latest, (series, []))[1].append(ledger)
        else:
            lone.append(ledger)
    return lone, [*by_series.values()]


def in_order(ledgers: Sequence[LedgerView], listed: Sequence[ExperimentView]) -> list[list[ExperimentView]]:
    """Each original with its repeats: the reader's own before the project's, and then the newest first."""
    ours = {ledger.name for ledger in ledgers if is_ours(ledger)}
    return sorted(families(listed), key=lambda family: all(view.ledger in ours for view in family))


def featured(shown: ShownLedgers, now: datetime, named: str | None = None) -> tuple[str, Facts] | None:
    """The card's title and its experiment. Raises if one is named that cannot be shown."""
    if named := named or os.environ.get("SCIENCE_ENGINE_FEATURED"):
        return "Featured experiment", facts.listed(shown.find(named), now)
    latest = _latest_result(shown.ledgers)
    return ("The latest result", facts.listed(latest, now)) if latest else None


def queued(experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    queue = [view for view in experiments if view.request and view.request.state not in ("done", "cancelled")]
    return sorted(queue, key=lambda view: (view.ledger, (view.request and view.request.place) or 0))


def _latest_result(ledgers: Sequence[LedgerView]) -> ExperimentView | None:
    """Of the reader's own, if there are several to choose from: a list of one needs no pointer."""
    own = [view for ledger in ledgers if not is_ours(ledger) for view in ledger.experiments]
    return next((view for view in newest_first(own) if view.label), None) if len(current(own)) > 1 else None


def rows(views: Sequence[ExperimentView], now: datetime) -> list[Facts]:
    return [facts.listed(view, now) | {"series": in_a_row(view)} for view in views]


def _account(name: str, experiments: Sequence[ExperimentView]) -> Facts:
    return {
        "name": name,
        "experiments": len(experiments),
        "open": sum(map(is_open, current(experiments))),
        "costs": list(_totals(experiments)),
    }


def _totals(experiments: Sequence[ExperimentView]) -> Iterator[Facts]:
    """One for each currency, then one of tokens. With no currency, only equal prices are surely in one."""
    by_unit: dict[str | None, list[ExperimentView]] = defaultdict(list)
    for view in experiments:
        if view.bill.calls or view.bill.uncounted:
            plan = view.plan
            by_unit[(plan.currency or repr(plan.prices)) if plan.prices else None].append(view)
    for unit, views in sorted(by_unit.items(), key=lambda each: (each[0] is None, each[0])):
        total = total_in_words(views[0].plan, *(view.bill for view in views))
        yield {"total": total, "is_priced": unit is not None}
