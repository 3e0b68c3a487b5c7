"""Holds the models that replies name to those that were asked for."""

from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.base import Watch
from ledger_core.schema import events as e
from ledger_core.wire.names import same_model


class SwappedModel(Watch):
    def prepare(self) -> None:
        self._names: dict[str, list[str]] = {}
        """For each model that was asked for, every name that it has been served under."""
        for each in self.run.frozen.served if self.run.frozen else ():
            self._names.setdefault(each.asked, []).append(each.served)

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        names = self._names.setdefault(call.model, [])
        if data.model is None or data.model in names:
            return
        if other := next((name for name in names if not same_model(name, data.model)), None):
            self.found("swapped model", call=call, first=other, served=data.model)
        else:
            names.append(data.model)


class OneModelForTwo(Watch):
    """A server that ignores the name would show any two models to be equal."""

    def prepare(self) -> None:
        plan = self.run.plan
        self._compared = [*(arm.model or plan.model.name for arm in plan.arms), *plan.model.others]
        self._seen: dict[tuple[str, str, str], None] = {}

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if data.model is None or not call.is_the_arms or (call.arm, call.model, data.model) in self._seen:
            return
        rivals = [
            asked for arm, asked, served in self._seen if arm != call.arm and same_model(served, data.model)
        ]
        if not same_model(call.model, data.model):
            rivals += (model for model in self._compared if same_model(model, data.model))
        if other := next((model for model in rivals if not same_model(model, call.model)), None):
            self.found("one model for two", call=call, served=data.model, other=other)
        self._seen[call.arm, call.model, data.model] = None
