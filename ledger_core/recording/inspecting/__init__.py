"""The recorder's side of an Inspect task. The task itself runs in `ledger_core.inspect_worker`."""
