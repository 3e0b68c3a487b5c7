"""Edits the settings in the form that is asked for, and now and then forgets the `=`."""

import re


def answer(model, system, user):
    file, _, request = user.rpartition("\n\n")
    if not (change := re.match(r"(?:Set|Change) (\w+) .*?(\d+)\.", request)):
        return "ok"
    name, value = change.groups()
    line = f"{name} {value}" if value.endswith("0") else f"{name} = {value}"
    return re.sub(rf"(?m)^{name} = .*", line, file) if "whole" in system else line
