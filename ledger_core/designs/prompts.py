"""An arm that is a system prompt, a model and its parameters: one call for each question."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ledger_core.chain.texts import sha256_hex
from ledger_core.designs.base import Agent, ArmContext, Design, at_its_ref
from ledger_core.inputs.system_file import system_text
from ledger_core.rules.params import params_of_arm
from ledger_core.schema.contract import Askable, PlannedCall, Stream
from ledger_core.schema.plan import Arm, Plan
from ledger_core.wire.documents import as_object
from ledger_core.wire.registry import PROVIDERS
from ledger_core.wire.turns import Said

_BETWEEN_SYSTEMS = "\n\n"
_SETTLED = {
    "model",
    "messages",
    "contents",
    "cache_salt",
    "system",
    "system_instruction",
    "systemInstruction",
}


class Prompt(Design):
    kinds = ("prompt",)
    keys = ("model", "system", "system_file", "params", "template", "git_ref")

    def describe(self, arm: Arm) -> str:
        which = f"in {arm.system_file}" if arm.system_file else arm.system and f"“{arm.system}”"
        system = f"the system prompt {which}" if which else "no system prompt"
        return f"One call{f' to {arm.model}' if arm.model else ''}, with {system}{at_its_ref(arm)}."

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        yield from super().mistakes(plan, arm)
        if arm.system is not None and arm.system_file is not None:
            yield f"arms: {arm.name}: give system or system_file, not both"
        if arm.git_ref and not arm.system_file:
            yield (
                f"arms: {arm.name}: git_ref takes an arm's files from a commit, and this arm has none: the "
                "plan is always the checkout's. Put its prompt in a file, and name that as system_file"
            )
        params = params_of_arm(plan, arm)
        for key in sorted({*params, *as_object(params.get("extra_body"))} & _SETTLED):
            yield f"arms: {arm.name}: params cannot hold {key}, which the arm's own keys settle"

    def calls(self, arm: Arm, file_count: int, stream: Stream) -> list[PlannedCall]:
        return [PlannedCall("question", number, 0, ()) for number in range(1, len(stream) + 1)]

    def agent(self, arm: Arm, context: ArmContext) -> Agent:
        model = arm.model or context.plan.model.name
        system = system_of(arm, context.folder, context.commits.get(arm.name))

        def answer(_: str) -> str:
            turns = context.data.questions[(context.question() or 0) - 1].turns(arm.template)
            return context.chat(model, *_with_one_system(system, turns), params_of_arm(context.plan, arm))

        return answer

    def frozen_files(self, arm: Arm, folder: Path, commit: str | None = None) -> dict[str, Callable[[], str]]:
        if not arm.system_file:
            return {}
        return {_item(arm): lambda: sha256_hex(system_of(arm, folder, commit) or "")}

    def settings_in_design(self, arm: Arm, frozen: Mapping[str, str]) -> list[str]:
        file = [f"system_file={frozen.get(_item(arm))}"] if arm.system_file else []
        return [*super().settings_in_design(arm, frozen), *file]

    def is_as_planned(
        self, plan: Plan, arm: Arm, request: dict[str, Any], question: Askable, frozen: Mapping[str, str]
    ) -> bool:
        provider, model, system = PROVIDERS[plan.server.wire], arm.model or plan.model.name, arm.system
        if arm.system_file and (system := system_file_in(request, plan, arm, frozen)) is None:
            return False
        asked = _with_one_system(system, question.turns(arm.template))
        return provider.is_chat(request, model, *asked, params_of_arm(plan, arm))


def system_file_in(request: dict[str, Any], plan: Plan, arm: Arm, frozen: Mapping[str, str]) -> str | None:
    """What the arm's `system_file` held, if the request starts with that. The freeze has only its hash."""
    wire = PROVIDERS[plan.server.wire].format
    sent = next((turn["content"] for turn in wire.messages(request) if turn["role"] == "system"), "")
    ends = (len(sent), 0, *(found.start() for found in re.finditer(f"(?={_BETWEEN_SYSTEMS})", sent)))
    return next((sent[:end] for end in ends if sha256_hex(sent[:end]) == frozen.get(_item(arm))), None)


def _with_one_system(system: str | None, turns: Sequence[Said]) -> tuple[str | None, list[Said]]:
    """The arm's system prompt, and then the conversation's own: some providers take only one."""
    systems = filter(None, (system, *(turn.text for turn in turns if turn.role == "system")))
    return _BETWEEN_SYSTEMS.join(systems) or None, [turn for turn in turns if turn.role != "system"]


def _item(arm: Arm) -> str:
    return f"system prompt of {arm.name}"


def system_of(arm: Arm, folder: Path, commit: str | None = None) -> str | None:
    text = system_text(arm, folder, commit).replace("\r\n", "\n") if arm.system_file else arm.system
    return text or None


DESIGN = Prompt()
