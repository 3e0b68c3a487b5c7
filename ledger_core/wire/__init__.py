"""What a raw request or reply says. Pure; and since anything may be in one, nothing here raises."""

from ledger_core.wire.registry import FORMATS, PROVIDERS, format_at, format_of_reply, is_free

__all__ = ["FORMATS", "PROVIDERS", "format_at", "format_of_reply", "is_free"]
