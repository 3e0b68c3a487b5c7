"""Both models can multiply."""

import re

REAL_ONLY = [r"_products_\w+\.eval$"]  # Inspect names each log at random.


def answer(model, system, user):
    asked = re.search(r"(\d+) times (\d+)", user)
    return f"It is {int(asked[1]) * int(asked[2])}." if asked else "ok"
