"""Takes requests from a ledger's queue, oldest first, and carries each through to its audit."""

import time
from collections.abc import Hashable
from contextlib import ExitStack, nullcontext
from pathlib import Path

import ledger_core
import runner
from ledger_core import Experiment, Ledger, LedgerError, Plan, Refused, hash_files
from ledger_core.terminal import say
from runner.drive import run_frozen
from runner.servers.base import Server
from runner.servers.opening import open_server
from runner.specialists.dry_run import DoesNotFit, dry_run
from runner.specialists.preparation import is_of_specialists, prove_and_freeze
from runner.steps import Setting, recover

SECONDS_BETWEEN_LOOKS = 1.0


class CodeChanged(Refused):
    """A freeze would hash the new files, while this process went on running the old ones."""


class _Pauses:
    """What failed lately, and when to try it again. The pause doubles with each failure."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._failures: dict[Hashable, tuple[float, float, str]] = {}

    def holds(self, key: Hashable, now: float) -> bool:
        return key in self._failures and now < self._failures[key][0]

    def add(self, key: Hashable, message: str) -> None:
        _, last_pause, said = self._failures.get(key, (0, 0, None))
        if message != said:
            say(message)
        pause = min(max(self._first, 2 * last_pause), self._longest)
        self._failures[key] = (time.monotonic() + pause, pause, message)

    def clear(self, key: Hashable) -> None:
        self._failures.pop(key, None)


class Worker:
    """It claims a request only once its server has answered for that request's model."""

    def __init__(self, ledger: Ledger, url: str | None, attestation: Path | None) -> None:
        self._ledger, self._url, self._attestation = ledger, url, attestation
        self._outages = _Pauses(first=1, longest=30)
        # Each try of a claimed request adds events to the ledger, so these pauses are longer.
        self._setbacks = _Pauses(first=15, longest=3600)
        self._stack = ExitStack()
        self._code = _code_on_disk()
        self._held: tuple[Hashable, Server] | None = None

    def close(self) -> None:
        self._held = None
        self._stack.close()

    def work_for_ever(self) -> None:
        while True:
            try:
                self.work_while_possible()
                self._outages.clear("ledger")
            except CodeChanged:
                raise
            except LedgerError as error:
                self._outages.add("ledger", f"Waiting for the ledger: {error}")
            time.sleep(SECONDS_BETWEEN_LOOKS)

    def work_while_possible(self) -> None:
        while True:
            recover(self._ledger)
            now = time.monotonic()  # one moment for the whole queue, so that no pause ends halfway down it
            if not any(self._attempt(request, now) for request in (*self._paused(), *self._ledger.queue())):
                return

    def _paused(self) -> list[Experiment]:
        """Less those with a budget, which only their author can raise."""
        paused = (each for each in self._ledger.experiments() if each.stage == "paused" and each.is_a_request)
        return [each for each in paused if each.plan.run.budget is None]

    def _attempt(self, request: Experiment, now: float) -> bool:
        """True if the request has left the queue for good."""
        plan = request.plan
        wanted = _server_needs(plan)
        if self._outages.holds(wanted, now) or self._setbacks.holds(request.name, now):
            return False
        try:
            server = self._server_for(plan, wanted)
        except LedgerError as error:
            self.close()
            self._outages.add(wanted, f"Waiting: {request.name} stays in the queue, since {error}")
            return False
        self._outages.clear(wanted)
        if _code_on_disk() != self._code:
            raise CodeChanged("the installed code has changed since this worker started: start it again")
        try:
            return self._carry_out(request, server)
        except LedgerError as error:
            if request.stage == "withdrawn":
                say(f"{request.name} was cancelled.")
            else:
                self._setbacks.add(
                    request.name, f"{request.name} is {request.stage}, and this worker left it: {error}"
                )
            return False

    def _server_for(self, plan: Plan, wanted: Hashable) -> Server:
        # Such a plan names files and programs, which would be this machine's.
        if not is_of_specialists(plan):
            raise Refused("workers run only specialists and generalists")
        # A model of our own takes minutes to load, so it is kept. Another's is cheap to ask again.
        if self._held is None or self._held[0] != wanted or self._url is not None:
            self.close()
            self._held = (wanted, self._stack.enter_context(open_server(plan, self._url, self._attestation)))
        self._held[1].counters()
        return self._held[1]

    def _carry_out(self, request: Experiment, server: Server) -> bool:
        with nullcontext(True) if request.stage == "paused" else request.claim() as claimed:
            if not claimed:
                return False
            say(f"Claimed {request.name}.")
            if (data := request.data) is None:
                raise Refused("it has no data")
            try:
                needs = dry_run(request.plan, data, server)
            except DoesNotFit as error:
                request.withdraw(f"No server could run it. {error}")
                say(f"Withdrew {request.name}: {error}")
                return True
            prove_and_freeze(request, data, server, needs, to_run=True)
            run_frozen(self._ledger, request, server, Setting())
        return True


def _code_on_disk() -> list[str]:
    packages = (Path(runner.__file__).parent, Path(ledger_core.__file__).parent)
    return [hash_files(package, package.rglob("*.py")) for package in packages]


def _server_needs(plan: Plan) -> Hashable:
    """All that decides whether a server can serve a plan."""
    window = plan.agents.window if plan.agents else None
    arms = frozenset((arm.kind, arm.cache) for arm in plan.arms)
    return plan.server.kind, plan.model.name, plan.model.revision, window, arms
