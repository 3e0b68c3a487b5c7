import atexit
import gc


def main() -> None:
    # Imports make many objects and no garbage: sweeping them was a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    from runner.cli import app

    app.main("python -m ledger_core", plain=True)


if __name__ == "__main__":
    main()
