"""A question that is more than a text. Its recorded text is this, as JSON."""

from typing import Literal

from ledger_core.schema.fields import Digest, Record, unless_empty

Role = Literal["system", "user", "assistant"]


class Composed(Record):
    """Bytes are named by their SHA-256, and stand once among the data's `blobs`."""

    text: str
    earlier: tuple[tuple[Role, str], ...] | None
    cells: tuple[tuple[str, str], ...]
    images: tuple[Digest, ...]
    folder: tuple[tuple[str, Digest, bool], ...]
    """Each file's name, its bytes, and whether it is executable."""
    source: str | None = unless_empty(None)

    @property
    def identity(self) -> str:
        """A template is how an arm asks, so to change one makes no new question."""
        return "\n".join(
            [
                *(text for _, text in self.earlier or ()),
                *([cell for _, cell in self.cells] or [self.text]),
                *self.images,
                *(f"{name} {digest}" for name, digest, _ in self.folder),
            ]
        )
