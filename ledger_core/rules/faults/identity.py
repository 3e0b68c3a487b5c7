"""Holds the freeze's identity to the plan, and the run's to the freeze."""

from collections.abc import Iterator, Sequence

from ledger_core.rules.faults.base import Fault, Watch
from ledger_core.schema import events as e
from ledger_core.schema.plan import EarlierPlan, Plan

_MUST_BE_HASHED = {"model": ("weights", "tokenizer", "chat template"), "server": ("program",)}
Identity = Sequence[e.IdentityItem]


def value_in(identity: Identity, subject: str, name: str) -> str | None:
    return next((item.value for item in identity if (item.subject, item.name) == (subject, name)), None)


def named_for(name: str, model: str) -> str:
    """An item's name, where it is of another model than the plan's first, or of that model's own server."""
    return f"{name} of {model}"


def identity_of(model: str, identity: Identity) -> list[e.IdentityItem]:
    """The items that are named for it, under their plain names."""
    ending = named_for("", model)
    return [
        item.model_copy(update={"name": item.name.removesuffix(ending)})
        for item in identity
        if item.subject in _MUST_BE_HASHED and item.name.endswith(ending)
    ]


def unhashed(plan: Plan, identity: Identity, subject: str) -> list[str]:
    parts = _MUST_BE_HASHED[subject]
    others = [] if isinstance(plan, EarlierPlan) else plan.models[1:]
    if subject == "server":  # An adapter has no server of its own.
        others = [model for model in others if identity_of(model, identity)]
    wanted = [*parts, *(named_for(part, model) for model in others for part in parts)]
    hashed = {item.name for item in identity if item.subject == subject and item.basis == "hashed"}
    return [name for name in wanted if name not in hashed]


def departures_from(plan: Plan, identity: Identity) -> Iterator[Fault]:
    for subject, name, planned in (
        ("model", "name", plan.model.name),
        ("model", "revision", plan.model.revision),
        ("server", "kind", plan.server.kind),
    ):
        if planned is not None and (value := value_in(identity, subject, name)) != planned:
            item = f"{subject} {name}"
            yield Fault("unplanned identity", {"item": item, "value": value, "planned": planned}, item)
    for subject in plan.require_hashed:
        if parts := unhashed(plan, identity, subject):
            yield Fault("unhashed", {"subject": subject, "parts": parts}, f"unhashed {subject}")


class UnplannedIdentity(Watch):
    def started(self, data: e.RunStarted) -> None:
        self.faults += departures_from(self.run.plan, self.run.identity)


class ChangedIdentity(Watch):
    def started(self, data: e.RunStarted) -> None:
        self._hold("start", data.identity)

    def resumed(self, data: e.RunResumed) -> None:
        before, now = self.run.compared_on_resuming(data.identity)
        if set(before) != set(now):
            self._hold("resumption", data.identity)

    def ended(self, data: e.RunEnded) -> None:
        was_stopped = data.fault is not None
        if data.identity is not None or not (was_stopped or self.run.is_paused):
            self._hold("end", data.identity, is_a_sequel=was_stopped)

    def _hold(self, moment: str, now: Identity | None, *, is_a_sequel: bool = False) -> None:
        if now is None or set(now) != set(self.run.identity):
            facts = {"moment": moment, "before": self.run.identity, "now": now}
            self.faults.append(Fault("changed identity", facts, f"changed at {moment}", is_a_sequel))
