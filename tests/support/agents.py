"""Two agents that add, and a model for them behind the recorder's transport, with no socket."""

import json
import re

import httpx

from tests.support.ledgers import MODEL, reply, rule_values, small_plan, sums

QUESTIONS = 20


def clean_plan(rule=None, **changes):
    """Equal arms pass it on 20 questions, with no caution."""
    quality = {"arm": "lean", "baseline": "base", "margin": 0.15}
    values = rule_values(**{"quality": quality, "no_isolation_check": None, **(rule or {})})
    return small_plan(rule={key: value for key, value in values.items() if value is not None}, **changes)


def frozen(ledger, questions=None, *, code=(), grader=None, vllm=None, **changes):
    experiment = ledger.preregister(
        clean_plan(
            grader="own" if grader else "numbers", server={"kind": "vllm" if vllm else "other"}, **changes
        )
    )
    experiment.freeze(questions or sums(QUESTIONS), code=code, grader=grader, server=vllm)
    return experiment


def number_in(question):
    return int(re.search(r"\d+", question)[0])


class Model:
    """`trouble(arm, number)` may sleep, raise, or return the response to send."""

    def __init__(self, trouble=None, *, tokens=None, wrong=()):
        self.trouble, self.wrong = trouble or (lambda arm, number: None), wrong
        self.tokens = tokens or (lambda arm, number: {"base": 100, "lean": 40}[arm])
        self.asked = []
        """The arm and question of each request."""

    def __call__(self, request):
        body = json.loads(request.content)
        asked = body["user"], number_in(body["messages"][0]["content"])
        self.asked.append(asked)
        if response := self.trouble(*asked):
            return response
        text = "no idea" if asked in self.wrong else str(2 * asked[1])
        return httpx.Response(
            200, text=reply(text, self.tokens(*asked) - 1, completion=1, model=body["model"])
        )

    def agents(self, run, models=None):
        client = httpx.Client(transport=run.transport(httpx.MockTransport(self)))

        def agent(arm):
            return lambda question: text_of(client.post(**request(arm, question, (models or {}).get(arm))))

        return {arm: agent(arm) for arm in ("base", "lean")}

    def async_agents(self, run):
        client = httpx.AsyncClient(transport=run.transport(httpx.MockTransport(self)))

        def agent(arm):
            async def answer(question):
                return text_of(await client.post(**request(arm, question)))

            return answer

        return {arm: agent(arm) for arm in ("base", "lean")}

    def compare(self, sitting, **options):
        with sitting as run:
            run.compare(self.agents(run), **options)


def request(arm, question, model=None, url="http://model.test"):
    body = {"model": model or MODEL, "user": arm, "messages": [{"role": "user", "content": question}]}
    return {"url": f"{url}/v1/chat/completions", "json": body}


def text_of(response):
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


def status(code, **headers):
    return httpx.Response(
        code, json={"error": "no"}, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )
