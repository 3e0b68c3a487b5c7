"""A ledger in which every text that an author or a model can choose tries to become an image or a link."""

import json

from ledger_core import Ledger
from tests.support.ledgers import plan_values, record_answer, reply, rule_values, small_plan, start_call

# Relative addresses: if one were ever fetched, it would be from the page's own server.
HOSTILE = (
    "![x](/trap-markdown.png) [x](/trap-link) <img src=/trap-tag.png> <a href='/trap-anchor'>x</a> "
    '</pre></div><script>window.trapped=1</script> **x** :red[x] $x$ {{ 7*7 }} " onmouseover="trap'
)
FOLDER = "![x](trap-folder.png) <img src=trap-folder.png>"
NAME = f"{FOLDER}/trial"


def hostile_ledger(events):
    model = f"m {HOSTILE}"
    plan = small_plan(
        question=f"question {HOSTILE}",
        background=f"background {HOSTILE}",
        model={"name": model},
        arms=[{**arm, "description": f"arm {HOSTILE}"} for arm in plan_values()["arms"]],
        rule=rule_values(quality=[], floor=[], no_quality_check=f"caveat {HOSTILE}"),
        predictions={"figure": "label", "label": "SUPPORTED", "note": f"prediction {HOSTILE}"},
    )
    said = f"2\n\n    indented\u2028\u0085 \u202e\x1b reply {HOSTILE}"
    with Ledger(events / FOLDER, headline=f"headline {HOSTILE}") as ledger:
        ledger.preregister(small_plan(name="gone")).withdraw(f"withdrawal {HOSTILE}")
        experiment = ledger.preregister(plan)
        experiment.annotate(f"note {HOSTILE}")
        experiment.freeze([(f"asked {HOSTILE}", "2")], notes=[f"frozen {HOSTILE}"])
        with experiment.run() as run:
            for arm in ("base", "lean"):
                request = json.dumps(
                    {"model": model, "messages": [{"role": HOSTILE, "content": HOSTILE}] * 2}
                )
                start_call(run, arm, request, question=1).finish(reply(said, model=model))
                record_answer(run, arm, 1, said)
        experiment.conclude()
