from runner.cli.app import main

if __name__ == "__main__":
    main("python -m ledger_core", plain=True)
