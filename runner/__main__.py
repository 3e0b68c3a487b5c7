from runner.cli.app import app, main

main(app, "python -m runner")
