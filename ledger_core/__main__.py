from ledger_core.cli.app import app
from ledger_core.terminal import run_app

if __name__ == "__main__":
    run_app(app, "python -m ledger_core")
