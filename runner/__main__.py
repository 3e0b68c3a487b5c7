from runner.cli.app import main

main("python -m runner")
