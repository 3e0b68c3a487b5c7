import gc

if __name__ == "__main__":
    gc.disable()  # `main` turns it on again once the imports are done.

    from runner.cli.app import main

    main("python -m ledger_core", plain=True)
