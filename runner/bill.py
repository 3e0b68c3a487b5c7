"""How many calls a plan of prompt and command arms will make, and what they are likely to cost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger_core import BadInput, Plan, Question
from ledger_core.designs.prompts import system_of
from ledger_core.rules.costs import UNITS
from ledger_core.rules.graders import judge
from ledger_core.rules.params import Params, params_of_arm, params_of_judge
from ledger_core.rules.power import Rehearsed
from ledger_core.rules.prices import Rates, Tokens
from ledger_core.wire.registry import PROVIDERS
from ledger_core.wire.turns import Said
from ledger_core.wording.figures import counted, roughly

_CHARACTERS_IN_A_TOKEN = 4
_TOKENS_IN_AN_IMAGE = 1000
_USUAL_REPLY = 200


class _Call(NamedTuple):
    model: str
    prompt: int
    limit: int | None


def calls(plan: Plan, questions: int) -> str:
    answers = questions * plan.samples * len(plan.arms)
    samples = f" × {plan.samples} samples" if plan.samples > 1 else ""
    at_least = "" if all(arm.kind == "prompt" for arm in plan.arms) else "at least "
    judged = f", and {answers:,} more to the judge" if plan.judge else ""
    judged += ", and whatever its scorers call" * bool(plan.scorer)
    shape = f"{counted(questions, 'question')}{samples} × {len(plan.arms)} arms"
    return f"{plan.name}: {shape} make {at_least}{counted(answers, 'call')}{judged}."


def likely_bill(
    plan: Plan, questions: Sequence[Question], folder: Path, count: int, rehearsal: Rehearsed | None
) -> str:
    """For `count` questions like these. A rehearsal of other models says nothing of these ones' bill."""
    if (
        rehearsal
        and len(rehearsal.plan.arms) == len(plan.arms)
        and {*rehearsal.plan.models} == {*plan.models}
    ):
        return _rehearsed_bill(plan, rehearsal, count)
    return _guessed_bill(plan, questions, folder, count)


def _guessed_bill(plan: Plan, questions: Sequence[Question], folder: Path, count: int) -> str:
    """It says what it supposes, since nothing has been measured."""
    planned, times = list(_calls(plan, questions, folder)), plan.samples * count / len(questions)
    likely = _cost(plan, [(each, _likely_reply(each.limit)) for each in planned], times)
    longest = max(_likely_reply(each.limit) for each in planned)
    supposing = [
        f"{_CHARACTERS_IN_A_TOKEN} characters to a token",
        *[f"{_TOKENS_IN_AN_IMAGE:,} tokens to an image"] * any(each.images for each in questions),
        *["one call for each answer of an agent"] * any(arm.kind != "prompt" for arm in plan.arms),
        f"replies of {longest:,} tokens",
    ]
    *some, last = supposing
    bill = f"The likely bill is {_told(plan, likely)}, supposing {', '.join(some)} and {last}."
    if all(each.limit for each in planned) and any((each.limit or 0) > _USUAL_REPLY for each in planned):
        most = _cost(plan, [(each, each.limit or 0) for each in planned], times)
        bill += f" If every reply reaches its limit, it is {_told(plan, most)}."
    if plan.prices and plan.judge and not plan.price_of(plan.judge.model):
        bill += " That leaves out the judge, whose model has no price."
    if plan.scorer:
        bill += " That leaves out the solvers' own prompts and the scorers: a rehearsal measures both."
    return bill + _against_the_budget(plan, likely)


def _rehearsed_bill(plan: Plan, rehearsal: Rehearsed, questions: int) -> str:
    each = rehearsal.cost_of_an_answer("price" if plan.prices else "tokens")
    likely = each * questions * plan.samples * len(plan.arms)
    bill = f"The likely bill is {_told(plan, likely)}, going by the rehearsal."
    return bill + _against_the_budget(plan, likely)


def _cost(plan: Plan, replied: list[tuple[_Call, int]], times: float) -> float:
    if not plan.prices:
        return times * sum(call.prompt + reply for call, reply in replied)
    rates = Rates(plan)
    costs = (rates.cost(call.model, Tokens(call.prompt, completion=reply)) for call, reply in replied)
    return times * sum(each.price for each in costs) / UNITS["price"]


def _told(plan: Plan, amount: float) -> str:
    return f"{roughly(amount)} {plan.currency if plan.prices else 'tokens'}"


def _against_the_budget(plan: Plan, likely: float) -> str:
    is_over = plan.run.budget and likely > float(plan.run.budget)
    return " That is over the budget, so expect the run to pause." if is_over else ""


def _likely_reply(limit: int | None) -> int:
    return min(limit or _USUAL_REPLY, _USUAL_REPLY)


def _calls(plan: Plan, questions: Sequence[Question], folder: Path) -> Iterator[_Call]:
    for arm in plan.arms:
        system, limit = None, _limit(plan.server.wire, params_of_arm(plan, arm))
        with suppress(BadInput):  # It is for the freeze to refuse a file that is missing.
            system = system_of(arm, folder)
        for each in questions:
            yield _Call(arm.model or plan.model.name, _tokens(system, each.turns(arm.template)), limit)
        if plan.judge:
            reply = "x" * _CHARACTERS_IN_A_TOKEN * _likely_reply(limit)
            its_limit = _limit(plan.judge.wire or plan.server.wire, params_of_judge(plan)[0])
            for each in questions:
                yield _Call(plan.judge.model, _tokens(*judge.prompt(plan.judge, each, reply)), its_limit)


def _limit(wire: str, params: Params) -> int | None:
    provider = PROVIDERS[wire]
    return provider.format.token_limit(provider.post("model", None, "question", params)[2])


def _tokens(system: str | None, turns: Sequence[Said]) -> int:
    characters = len(system or "") + sum(len(turn.text) for turn in turns)
    return -(-characters // _CHARACTERS_IN_A_TOKEN) + _TOKENS_IN_AN_IMAGE * len(turns[-1].images)
