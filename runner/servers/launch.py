"""Starts the user's own vLLM on files that we hashed, attests it, and stops it."""

import ctypes
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from ledger_core import BadInput, LedgerError, Refused
from ledger_core.inputs.settings import number_setting
from ledger_core.subprocess import environment_for_others
from runner.servers import locate
from runner.servers.attestation import Attestation, local_path
from runner.servers.flags import ALWAYS, ON_A_CPU, SECRETS, Flags
from runner.servers.hashing import Installation, Measurement, claimed, hashed
from runner.servers.vllm import VllmServer

PROGRAM = [
    *("vllm", "torch", "transformers", "tokenizers", "safetensors"),
    *("triton", "nvidia", "flashinfer", "flash_attn", "xformers"),
]
_QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
_CPU_SETTINGS = {
    "VLLM_CPU_KVCACHE_SPACE": "4",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",  # binding would keep a core idle, and fails in containers
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
_USUAL_SHARE_OF_A_GPU = 0.9
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Launched:
    url: str
    attestation: Attestation
    process: "subprocess.Popen[bytes]"
    api_key: str | None = field(repr=False)


class _Found(BaseModel):
    cpu_build: bool
    accelerators: list[str]
    packages: list[Path]
    model: Path
    tokenizer: Path


@contextmanager
def launch(
    model: str,
    revision: str | None = None,
    *,
    port: int = 0,
    words: Sequence[str] = (),
    defaults: Sequence[str] = (),
    show_log: bool = False,
    one_of: int = 1,
) -> Iterator[Launched]:
    """`words` are vLLM's flags; `defaults` give way to them and to those in SCIENCE_ENGINE_VLLM.

    `one_of` is how many models must fit on this machine together.
    """
    program, *own_words = _command()
    flags = Flags([*own_words, *words])
    if flags.take("--port") or flags.take("--revision"):
        raise BadInput("--port and --revision are options of `serve` itself: write them there, in full")
    environment = {**_QUIET, **environment_for_others(), **flags.take_secrets()}
    host = flags.take("--host") or "127.0.0.1"
    port = _free_port(host, port)
    is_local = Path(model).is_dir()
    name = flags.take("--served-model-name") or (Path(model).resolve().name if is_local else model)
    if not is_local and name != model:
        raise BadInput(f"--served-model-name would hide that the model is {model}: use it only for a folder")
    found = _find(program, model, revision, flags, environment)
    flags.default_to([*ALWAYS, *defaults, *(ON_A_CPU if found.cpu_build else ())])
    if found.cpu_build:
        environment = {**_CPU_SETTINGS, "OMP_NUM_THREADS": str(_cores()), **environment}
    elif one_of > 1 and "--lora-modules" not in flags.given:  # Adapters share one vLLM.
        flags.default_to([f"--gpu-memory-utilization={_USUAL_SHARE_OF_A_GPU / one_of:.2f}"])

    with ExitStack() as stack:
        template = _template_file(flags.take("--chat-template"), stack)
        installation = Installation(
            model=found.model, tokenizer=found.tokenizer, chat_template=template, packages=found.packages
        )
        attestation = _attest(name, revision, is_local, installation, found, flags)
        # vLLM gets the very folders that were hashed, never a name that it might resolve otherwise.
        command = [program, "serve", str(found.model), "--tokenizer", str(found.tokenizer)]
        command += ["--served-model-name", name, attestation.alias, "--host", host, "--port", str(port)]
        command += [*(["--chat-template", str(template)] if template else []), *flags.words()]
        log = None if show_log else stack.enter_context(tempfile.TemporaryFile())
        process = stack.enter_context(_running(command, environment, log))
        reached_at = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{reached_at}]:{port}" if ":" in reached_at else f"http://{reached_at}:{port}"
        attestation.process_start = _await(process, url, attestation.alias, environment, log)
        if attestation.changed_items():
            raise Refused("the model's or vLLM's files changed while the server started: start it again")
        attestation.write(local_path(attestation.alias))
        stack.callback(local_path(attestation.alias).unlink, missing_ok=True)
        yield Launched(url, attestation, process, environment.get("VLLM_API_KEY"))


def _command() -> list[str]:
    setting = os.environ.get("SCIENCE_ENGINE_VLLM", "").strip() or "vllm"
    try:
        name, *words = [setting] if shutil.which(setting) else shlex.split(setting)
    except ValueError as error:
        raise BadInput(f"SCIENCE_ENGINE_VLLM cannot be read as a command: {error}") from None
    if (program := shutil.which(str(Path(name).expanduser()) if name.startswith("~/") else name)) is None:
        raise Refused(
            f"cannot find the program {name}: put vLLM on PATH, name its `vllm` in SCIENCE_ENGINE_VLLM, "
            "or give a running server with --server URL"
        )
    return [program, *words]


def _interpreter(program: str) -> list[str]:
    script = Path(program).resolve()
    with script.open("rb") as file:
        first, second = (file.readline(4096).decode(errors="replace") for _ in range(2))
    if first.startswith("#!") and "python" in first:
        return first[2:].split()
    if second.startswith("'''exec'"):  # how installers write a script whose Python has a long path
        return [str(script.with_name("python"))]
    raise Refused(
        f"{program} is not vLLM's own Python script, so what it runs cannot be hashed: name that one"
    )


def _find(
    program: str, model: str, revision: str | None, flags: Flags, environment: dict[str, str]
) -> _Found:
    tokenizer, tokenizer_revision = flags.take("--tokenizer"), flags.take("--tokenizer-revision")
    asked = {
        "model": model,
        "revision": revision,
        "tokenizer": [tokenizer or model, tokenizer_revision] if tokenizer or tokenizer_revision else None,
        "cache": flags.take("--download-dir"),
        "packages": PROGRAM,
    }
    # Without the current folder on its path, Python finds the packages that the `vllm` script will.
    source = "import sys; sys.path = [p for p in sys.path if p]\n" + Path(locate.__file__).read_text("utf-8")
    command = [*_interpreter(program), "-c", source, json.dumps(asked)]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
    except OSError as error:
        raise Refused(f"cannot run the Python of {program}: {error.strerror}") from None
    if done.returncode:
        raise Refused(f"vLLM's environment cannot provide {model}: {_last_lines(done.stderr, 6)}")
    return _Found.model_validate_json(done.stdout.splitlines()[-1])


def _template_file(given: str | None, stack: ExitStack) -> Path | None:
    if given is None:
        return None
    if not any(mark in given for mark in "{}\n"):
        if not Path(given).is_file():
            raise BadInput(f"--chat-template: there is no file {given}")
        return Path(given).resolve()
    path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "chat_template.jinja"
    path.write_bytes(given.encode())
    return path


def _attest(
    name: str, revision: str | None, is_local: bool, installation: Installation, found: _Found, flags: Flags
) -> Attestation:
    measurement = Measurement.of(installation)
    commit = locate.commit_of(found.model)
    devices = [f"{found.accelerators.count(kind)} x {kind}" for kind in sorted(set(found.accelerators))]
    if found.cpu_build:
        devices = [locate.processor()]
    items = [
        (claimed if is_local else hashed)("model", "name", name),
        *([hashed("model", "commit", commit)] if commit else []),
        *measurement.items,
        hashed("server", "kind", "vllm"),
        hashed("server", "flags", flags.for_identity()),
        hashed("server", "device", ", ".join(devices) or f"{locate.processor()}, no CUDA or ROCm device"),
    ]
    # Nothing was fetched for a folder, so the commit in its name is all that is known.
    asked = (None if commit else revision) if is_local else revision or "main"
    return Attestation(
        nonce=secrets.token_hex(16), items=items, asked_revision=asked, measurement=measurement
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise Refused(f"cannot listen on {host} ({error.strerror}): choose another --port") from None


@contextmanager
def _running(
    command: list[str], environment: dict[str, str], log: IO[bytes] | None
) -> Iterator["subprocess.Popen[bytes]"]:
    options: dict[str, Any] = {}
    if sys.platform == "linux":
        # If we are killed outright, the server must not go on holding the GPU.
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    # In a session of its own, so that Ctrl-C reaches us first, and a run can end in order.
    process = subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        **options,
    )
    try:
        yield process
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _await(
    process: "subprocess.Popen[bytes]",
    url: str,
    alias: str,
    environment: dict[str, str],
    log: IO[bytes] | None,
) -> str | None:
    """Returns the process's start, as its metrics give it."""
    patience = number_setting("SCIENCE_ENGINE_START_TIMEOUT", default=1800)
    deadline = time.monotonic() + patience
    with closing(VllmServer(url, alias, api_key=environment.get("VLLM_API_KEY"))) as server:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(LedgerError):
                if alias in server.served_names():
                    return server.counters().process_start
            time.sleep(0.1)
    cause = f"stopped with status {process.returncode} before it was ready"
    if process.returncode is None:
        cause = f"was not ready after {patience:g} s (SCIENCE_ENGINE_START_TIMEOUT)"
    if log is None:
        raise Refused(f"vLLM {cause}; its log is above")
    log.seek(0)
    ending = _last_lines(log.read(), 25)
    for secret in filter(None, (environment.get(variable, "").strip() for variable in SECRETS.values())):
        ending = ending.replace(secret, "[hidden]")
    raise Refused(f"vLLM {cause}. Its log ends:\n{ending}")


def _last_lines(output: bytes, count: int) -> str:
    return "\n".join(output.decode(errors="replace").strip().split("\n")[-count:])
