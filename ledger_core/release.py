"""Which release this is. A freeze and a run each tell it."""

RELEASE = "0.3.0"
