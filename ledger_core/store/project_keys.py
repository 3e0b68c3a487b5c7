"""The keys that a project's own ledger and all its series share, so that one secret serves them all."""

from collections.abc import Iterator
from pathlib import Path

from ledger_core.chain.folder import is_ledger
from ledger_core.chain.keyring import ROLES, Keyring
from ledger_core.chain.keys import SigningKey
from ledger_core.rules.series import is_run_name
from ledger_core.store.exported_keys import keys_given
from ledger_core.store.keys import HeldKeys, KeySet, new_keys
from ledger_core.store.mirror import Mirror
from ledger_core.store.paths import folder_home, home, write_private


class ProjectKeys:
    def __init__(self, own_ledger: Path) -> None:
        """`own_ledger` need not exist. The series' ledgers lie beside it."""
        self._own, self._held = own_ledger, HeldKeys(home())
        self._note = folder_home(home(), own_ledger.parent) / "keys"

    def found(self) -> KeySet | None:
        """The secret's; or those of its ledgers; or those that were made before it had any."""
        noted = self._note.read_text("utf-8").split() if self._note.exists() else []
        return (
            _by_name(list(keys_given().values()))
            or next(filter(None, map(self._held.one_in_each_role, self._keyrings())), None)
            or _by_name([*filter(None, map(self._held.find, noted))])
        )

    def make(self) -> KeySet:
        keys = new_keys()
        write_private(self._note, "\n".join(map(self._held.keep, keys.values())).encode())
        return keys

    def held(self) -> list[SigningKey]:
        """Retired ones too, and first, since the digests of earlier private texts follow from them."""
        records = [record for keyring in self._keyrings() for record in keyring.values()]
        listed = [record.key for record in sorted(records, key=lambda record: record.retired is None)]
        listed += (key.verifier.text for key in (self.found() or {}).values())
        return [*filter(None, map(self._held.find, dict.fromkeys(listed)))]

    def ledgers(self) -> list[Path]:
        """Whoever's they are."""
        runs = sorted(each for each in self._own.parent.glob("*") if is_run_name(each.name))
        return [each for each in (self._own, *runs) if is_ledger(each)]

    def _keyrings(self) -> Iterator[Keyring]:
        """Anyone can list our keys in a ledger of theirs, so a run's count only if we opened it."""
        for mirror in map(Mirror, self.ledgers()):
            if mirror.path == self._own or (
                (first := mirror.first_event()) and self._held.find(first.signer)
            ):
                yield mirror.keys()


def _by_name(keys: list[SigningKey]) -> KeySet | None:
    """A ledger's first keys are named for their roles, and a rotated one's successor keeps the name."""
    named = {key.verifier.name: key for key in keys}
    return {role: named[role] for role in ROLES} if named.keys() >= {*ROLES} else None
