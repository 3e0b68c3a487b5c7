"""Real git, with none of the developer's settings."""

import os
import subprocess

_SETTINGS = [
    "user.name=test",
    "user.email=test@example.invalid",
    "core.autocrlf=true",
    "init.defaultBranch=main",
]


def git(folder, *arguments, status=0):
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=folder, env=os.environ | alone, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "More events")
