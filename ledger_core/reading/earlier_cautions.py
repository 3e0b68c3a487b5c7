"""Cautions on runs under rules 1 and 2. Rule 3 takes each of these into the label."""

from collections import Counter
from collections.abc import Iterator

from ledger_core.reading.experiment import ExperimentView
from ledger_core.rules.costs import ChargedCall
from ledger_core.schema.rule import CostCheck
from ledger_core.wording.figures import counted


def cut(view: ExperimentView) -> Iterator[str]:
    counts = Counter(
        call.arm for call in _calls(view) if call.is_cut and call.purpose in ("question", "record")
    )
    for name in filter(counts.get, view.arms):
        yield f"The token limit cut off {counts[name]:,} of {name}'s replies."


def choices(view: ExperimentView) -> Iterator[str]:
    calls = _calls(view) if view.plan.server.kind == "vllm" else ()
    counts = Counter(each.arm for each in calls if each.sequences > 1 and each.cached_tokens)
    for arm, count in counts.items():
        yield (
            f"{arm} asked for several choices in {counted(count, 'call')}. vLLM can report as cached what "
            "one choice reused of another, so its cost may be understated."
        )


def timing(view: ExperimentView) -> Iterator[str]:
    if view.plan.rule.measures("time") and not _is_interleaved(view):
        yield "The rule compares times, but the arms were not interleaved: a busy spell may hit only one."


def _is_interleaved(view: ExperimentView) -> bool:
    """Whether no arm was ever more than a quarter of the run ahead of another."""
    begun = dict.fromkeys(view.arms, 0)
    most_ahead = max(2, view.questions * view.plan.samples // 4)
    for arm, _, _ in dict.fromkeys(call.cell for call in _calls(view) if call.question and call.is_the_arms):
        begun[arm] += 1
        if begun[arm] - min(begun.values()) > most_ahead:
            return False
    return True


def shared_cache(view: ExperimentView) -> Iterator[str]:
    for check, result in view.checks if _calls(view) else ():
        if isinstance(check, CostCheck) and check.cap and result.figure and not result.interval:
            yield (
                f"The plan asks for an interval on {check.arm}'s cost, but the questions shared a cache. "
                "The bare ratio decided, for this stream of questions only."
            )


def _calls(view: ExperimentView) -> tuple[ChargedCall, ...]:
    return view.calls if view.rule_version < 3 else ()
