"""The one fold over a run's events. The recorder feeds it as it writes, and the audit from the raw texts."""

from collections.abc import Callable, Sequence

from ledger_core.rules.accounts import Account
from ledger_core.rules.checks import score_prediction
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.base import Fault
from ledger_core.rules.faults.counters import Miscounted
from ledger_core.rules.faults.ending import unfinished
from ledger_core.rules.labels import label_of
from ledger_core.rules.state import RunState
from ledger_core.rules.versions import TODAY, VERSIONS
from ledger_core.schema import events as e
from ledger_core.schema.contract import Contracts, authors_items
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import ArmTotals, Findings, RuleVersion
from ledger_core.schema.plan import Plan

Tell = Callable[[Sequence[Fault]], list[str]]
"""Puts faults into sentences."""


class RunFold(RunState):
    """Takes the events from `run.started` to `run.ended`. `faults` grows as soon as one is certain."""

    def __init__(
        self,
        plan: Plan,
        contracts: Contracts,
        questions: int,
        frozen: e.Frozen | None = None,
        *,
        seed: str = "",
        clusters: Sequence[int] = (),
        tags: Sequence[Sequence[str]] = (),
        rule_version: RuleVersion = TODAY,
        preflight_passed: bool = False,
    ) -> None:
        """`seed` is the hash of the freeze's line."""
        version = VERSIONS[rule_version]
        super().__init__(plan, contracts, questions, frozen, preflight_passed, version.failed_outright)
        self.seed, self.attempt, self._tags = seed, 1, tags
        self.rule_version, self._clusters = rule_version, clusters or range(1, questions + 1)
        self.faults: list[Fault] = []
        self._watches = [watch(self, self.faults) for watch in version.watches]
        self.counters = next(watch for watch in self._watches if isinstance(watch, Miscounted))

    def apply(self, seq: int, data: e.EventData) -> None:
        watches = self._watches
        match data:
            case e.CallStarted():
                call = self._started(seq, data)
                for watch in watches:
                    watch.call_started(call, data)
                self._open(call)
            case e.CallFinished():
                call = self._finished(seq, data)
                for watch in watches:
                    watch.call_finished(call, data)
                self._close(call)
                if call.is_the_arms and (data.surcharges or data.cache_write_tokens):
                    self.unpriced[call.arm] |= self.rates.unpriced(call.model, data)
            case e.AnswerRecorded():
                for watch in watches:
                    watch.answered(seq, data)
                self._answer(seq, data)
            case e.CallFailed():
                call = self._failed(seq, data)
                for watch in watches:
                    watch.call_failed(call, data)
                self._close(call)
            case e.AnswerJudged():
                for watch in watches:
                    watch.judged(seq, data)
                self._score(data)
            case e.CountersRead():
                for watch in watches:
                    watch.counters_read(seq, data)
            case e.TrafficNoticed():
                self.went_round[data.arm] += 1
            case e.RunStarted():
                self.attempt += len(data.since) + (len(self.frozen.earlier) if self.frozen else 0)
                if self.frozen and data.release != self.frozen.release:
                    self.identity = authors_items(self.identity, self.contracts)
                for watch in watches:
                    watch.started(data)
            case e.RunPaused():
                for watch in watches:
                    watch.paused()
                self._pause(seq, data)
            case e.RunResumed():
                for watch in watches:
                    watch.resumed(data)
                self._resume(data)
            case e.RunEnded():
                for watch in watches:
                    watch.ended(data)
                self.has_ended = True

    def books(self, rule_version: RuleVersion | None = None) -> tuple[list[ChargedCall], dict[str, Account]]:
        """Every call so far as it is charged, and each arm's account."""
        account = VERSIONS[rule_version or self.rule_version].account
        calls = account.charged(self)
        return calls, {arm.name: account(arm.name, self, calls) for arm in self.plan.arms}

    def totals(self) -> list[ArmTotals]:
        return [account.totals() for account in self.books()[1].values()]

    def comparison(
        self, version: RuleVersion, clusters: Sequence[int] = (), attempt: int | None = None
    ) -> Comparison:
        accounts, clusters = self.books(version)[1], clusters or self._clusters
        return VERSIONS[version].comparison(
            self.plan, accounts, clusters, self._tags, attempt or self.attempt, self.seed
        )

    def findings(
        self,
        tell: Tell,
        rule_version: RuleVersion | None = None,
        clusters: Sequence[int] = (),
        attempt: int | None = None,
    ) -> Findings:
        """Of a run that has ended: by its own rule, clusters and attempt, unless others are given."""
        plan, version = self.plan, rule_version or self.rule_version
        rule, arms = VERSIONS[version], self.comparison(version, clusters, attempt)
        faults = self.faults
        checks = [] if faults else [rule.score(check, arms) for check in plan.rule.checks]
        label: Label = "NOT EVALUABLE" if faults else label_of(plan.rule, checks)
        if not faults and label != "NOT SUPPORTED" and (faults := unfinished(self)):
            checks, label = [], "NOT EVALUABLE"
        return Findings(
            rule=plan.rule,
            rule_version=version,
            attempt=arms.attempt,
            arms=[account.totals() for account in arms.accounts.values()],
            faults=tell(faults),
            checks=checks,
            predictions=[] if faults else [score_prediction(each, arms, label) for each in plan.predictions],
            label=label,
        )
