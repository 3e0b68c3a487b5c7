"""Opens the server that a plan names, and no other."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ledger_core import BadInput, Plan, Refused
from runner.servers.attestation import Attestation
from runner.servers.base import Server
from runner.servers.embedded import EmbeddedServer
from runner.servers.launch import launch
from runner.servers.vllm import VllmServer


@contextmanager
def open_server(plan: Plan, url: str | None, attestation_path: Path | None = None) -> Iterator[Server]:
    """With no `url`, a plan for vLLM has the user's own started, attested, and stopped afterwards."""
    model, revision = plan.model.name, plan.model.revision
    if plan.server.kind == "other":
        raise BadInput(
            f'{plan.name} names server.kind = "other", which this program can neither start nor watch'
        )
    with ExitStack() as stack:
        server: Server
        if plan.server.kind == "embedded":
            _check_embedded_can_serve(plan, url, attestation_path)
            server = stack.enter_context(closing(EmbeddedServer(model, revision or "main")))
        else:
            if url is None:
                if attestation_path:
                    raise BadInput("an attestation describes a running server: give its --server URL too")
                window = [f"--max-model-len={plan.agents.window}"] if plan.agents else []
                launched = stack.enter_context(launch(model, revision, defaults=window))
                url, api_key = launched.url, launched.api_key
            else:
                api_key = None
            attestation = Attestation.read(Path(attestation_path)) if attestation_path else None
            server = stack.enter_context(
                closing(VllmServer(url, model, revision, attestation, api_key=api_key))
            )
            server.identity()  # refuses another model, revision or process
        if plan.agents and plan.agents.window > (window_served := server.limits().window):
            remedy = " or raise vLLM's --max-model-len" if plan.server.kind == "vllm" else ""
            raise Refused(
                f"agents.window is {plan.agents.window} tokens, but the server's own is {window_served}: "
                f"lower it{remedy}"
            )
        yield server


def _check_embedded_can_serve(plan: Plan, url: str | None, attestation_path: Path | None) -> None:
    if url is not None or attestation_path is not None:
        raise BadInput(
            f'{plan.name} names server.kind = "embedded", and a run never moves to another server: '
            'leave out --server and --attestation, or write a plan with kind = "vllm"'
        )
    judges = [plan.judge.model] if plan.judge and not plan.judge.wire else []
    if others := {*plan.models, *judges} - {plan.model.name}:
        raise BadInput(
            f"the embedded server holds one model, and {plan.name} also names {', '.join(sorted(others))}"
        )
    for arm in plan.arms:
        if arm.kind == "generalist" and arm.cache == "everything":
            raise Refused(
                f"arm {arm.name} is a generalist with the whole cache, but the embedded server keeps only a "
                'slot\'s last prompt: use server.kind = "vllm", or give the arm cache = "previous"'
            )
