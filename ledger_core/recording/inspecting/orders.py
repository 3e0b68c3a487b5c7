"""A plan in Inspect's terms."""

import json
from collections.abc import Iterable
from hashlib import sha256

from ledger_core.extras import require_inspect
from ledger_core.inspect_worker.messages import ArmOrder, Orders
from ledger_core.recording.endpoint import Endpoint
from ledger_core.recording.inspecting.worker import ANY_SERVER
from ledger_core.schema.plan import Arm, Plan, Wire

PROVIDERS_BY_WIRE: dict[Wire, str] = {"anthropic": "anthropic", "gemini": "google"}
"""Inspect speaks OpenAI's format to any other."""
_OPENAIS_OWN = "api.openai.com"


def prepare_for_inspect() -> None:
    """Takes in a `.env` file as Inspect does, since that is where its users keep their keys."""
    require_inspect()
    from dotenv import find_dotenv, load_dotenv

    load_dotenv(find_dotenv(usecwd=True))


def orders_for(
    plan: Plan, arms: Iterable[Arm], questions: str, endpoints: tuple[Endpoint, Endpoint] | None = None
) -> Orders:
    """To tell what the task holds. `endpoints` are the arms' and the scorers', once they are known."""
    assert plan.inspect_task and plan.scorer and plan.data
    of_arms, of_scorers = endpoints or (None, None)
    provider = _provider(plan.server.wire, of_arms)
    judges_provider = _provider(plan.scorer.wire or plan.server.wire, of_scorers)
    return Orders(
        task=plan.inspect_task,
        questions=questions,
        checkout=None,
        arms=[
            ArmOrder(
                name=arm.name,
                model=f"{provider}/{arm.model or plan.model.name}",
                params=json.loads(arm.params or "{}"),
                task_args=json.loads(arm.task_args or "{}"),
            )
            for arm in arms
        ],
        scorer=plan.scorer.name,
        grader=plan.scorer.model and f"{judges_provider}/{plan.scorer.model}",
        epochs=plan.samples,
        metadata={role: str(key) for role, key in plan.data.columns.model_dump(exclude_none=True).items()},
        logs=None,
    )


def wire_in_inspect(wire: Wire) -> str:
    return wire if wire in PROVIDERS_BY_WIRE else "openai"


def source_of(task: str, digests: Iterable[str]) -> str:
    """What a question records of its sample. Arms that put it in the same way give the same digest."""
    return f"{task} {sha256(' '.join(sorted(set(digests))).encode()).hexdigest()}"


def task_in(source: str) -> str:
    return source.rpartition(" ")[0]


def _provider(wire: Wire, endpoint: Endpoint | None) -> str:
    """Inspect's `openai` takes an unknown name for a new reasoning model, so it suits no other server."""
    is_openais = endpoint is not None and endpoint.url.host == _OPENAIS_OWN
    return PROVIDERS_BY_WIRE.get(wire, "openai" if is_openais else ANY_SERVER)
