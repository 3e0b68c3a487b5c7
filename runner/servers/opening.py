"""Opens the server that a plan names, and no other."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from ledger_core import BadInput, Plan, Refused
from ledger_core.extras import INSTALL_THE_MODEL, lacks_for_the_embedded_model
from ledger_core.terminal import say
from runner.servers.attestation import Attestation
from runner.servers.base import Server
from runner.servers.embedded import EmbeddedServer
from runner.servers.group import VllmGroup
from runner.servers.launch import launch
from runner.servers.vllm import VllmServer, url_with


@contextmanager
def open_server(plan: Plan, url: str | None, attestation_path: Path | None = None) -> Iterator[Server]:
    """With no `url`, a plan for vLLM has the user's own started, attested, and stopped afterwards."""
    if plan.server.kind == "other":
        raise BadInput(
            f'{plan.name} names server.kind = "other", which this program can neither start nor watch'
        )
    opening: AbstractContextManager[Server]
    if plan.server.kind == "embedded":
        require_embedded_here(plan, url, attestation_path)
        opening = closing(EmbeddedServer(plan.model.name, plan.model.revision or "main"))
    else:
        attestation = _attestation(attestation_path, is_running=url is not None) if attestation_path else None
        opening = _vllm(plan.model.name, plan, url, attestation)
    with opening as server:
        if plan.agents and plan.agents.window > (window_served := server.limits().window):
            remedy = " or raise vLLM's --max-model-len" if plan.server.kind == "vllm" else ""
            raise Refused(
                f"agents.window is {plan.agents.window} tokens, but the server's own is {window_served}: "
                f"lower it{remedy}"
            )
        yield server


@contextmanager
def open_group(
    plan: Plan, models: Sequence[str], urls: Sequence[str], attestation_paths: Sequence[Path]
) -> Iterator[VllmGroup]:
    """A vLLM for each of the models: among `urls`, or else started here and stopped afterwards."""
    attestations = [_attestation(path, is_running=bool(urls)) for path in attestation_paths]
    servers: dict[str, VllmServer] = {}
    with ExitStack() as stack:
        for model in models:
            if model in servers:  # An adapter, which the vLLM of an earlier model has too.
                continue
            if not urls:
                say(f"Loading {model} (vllm).")
            url = url_with(model, urls) if urls else None
            attestation = next((each for each in attestations if each.model == model), None)
            server = stack.enter_context(_vllm(model, plan, url, attestation, one_of=len(models)))
            servers = dict.fromkeys(set(server.served_names()) & set(models), server) | servers
        if spare := [each.model for each in attestations if each.model not in models]:
            raise BadInput(f"--attestation: one is of {spare[0]}, which {plan.name} does not name")
        yield VllmGroup({model: servers[model] for model in models})


@contextmanager
def _vllm(
    model: str, plan: Plan, url: str | None, attestation: Attestation | None, *, one_of: int = 1
) -> Iterator[VllmServer]:
    revision = plan.model.revision if model == plan.model.name else None
    api_key = None
    with ExitStack() as stack:
        if url is None:
            window = [f"--max-model-len={plan.agents.window}"] if plan.agents else []
            launched = stack.enter_context(launch(model, revision, defaults=window, one_of=one_of))
            url, api_key = launched.url, launched.api_key
        server = stack.enter_context(closing(VllmServer(url, model, revision, attestation, api_key=api_key)))
        server.identity()  # refuses another model, revision or process
        yield server


def _attestation(path: Path, *, is_running: bool) -> Attestation:
    if not is_running:
        raise BadInput("an attestation describes a running server: give its --server URL too")
    return Attestation.read(Path(path))


def require_embedded_here(plan: Plan, url: str | None, attestation_path: Path | None) -> None:
    if url is not None or attestation_path is not None:
        raise BadInput(
            f'{plan.name} names server.kind = "embedded", and a run never moves to another server: '
            'leave out --server and --attestation, or write a plan with kind = "vllm"'
        )
    require_embeddable(plan)
    if lacking := lacks_for_the_embedded_model():
        raise BadInput(f"the embedded server needs {' and '.join(lacking)}: {INSTALL_THE_MODEL}")


def require_embeddable(plan: Plan) -> None:
    """On any machine."""
    judges = [plan.judge_model] if plan.judge_model and not plan.judge_wire else []
    if others := {*plan.models, *judges} - {plan.model.name}:
        raise BadInput(
            f"the embedded server holds one model, and {plan.name} also names {', '.join(sorted(others))}. "
            'To compare models, use a provider, or server = { kind = "vllm" }'
        )
    for arm in plan.arms:
        if arm.kind == "generalist" and arm.cache == "everything":
            raise Refused(
                f"arm {arm.name} is a generalist with the whole cache, but the embedded server keeps only a "
                'slot\'s last prompt: use server.kind = "vllm", or give the arm cache = "previous"'
            )
