import atexit
import gc


def main() -> None:
    # Imports make many objects and no garbage: sweeping them was a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    from ledger_core.cli.app import app
    from ledger_core.terminal import run_app

    run_app(app, "python -m ledger_core")


if __name__ == "__main__":
    main()
