"""Does a terse prompt save tokens? Usage: python two_prompts.py VLLM_URL

It needs `pip install openai`, and a vLLM that serves the model in two_prompts.toml.
"""

import os
import sys
from functools import partial
from pathlib import Path

from openai import OpenAI

import ledger_core

PROMPTS = {
    "detailed": "You are a careful calculator. Check each digit, then give the result and nothing else.",
    "terse": "Reply with the result only.",
}
QUESTIONS = [(f"What is {a} + {b}?", str(a + b)) for a in range(11, 19) for b in range(2, 7)]


def agent(client: OpenAI, model: str, prompt: str, question: str) -> str:
    reply = client.chat.completions.create(
        model=model,
        messages=[{"role": "system", "content": prompt}, {"role": "user", "content": question}],
        max_tokens=16,
        temperature=0,
    )
    return (reply.choices[0].message.content or "").rpartition("=")[2]


url = sys.argv[1]
with ledger_core.Ledger() as ledger:
    experiment = ledger.preregister(Path(__file__).with_suffix(".toml"))
    experiment.freeze(QUESTIONS, server=url)  # With the URL, vLLM's counters confirm the record.
    with experiment.run() as run:
        key = os.getenv("VLLM_API_KEY", "none")
        client = OpenAI(base_url=f"{url}/v1", api_key=key, http_client=run.client())
        model = run.plan.model.name
        run.compare(
            {arm: partial(agent, client, model, prompt) for arm, prompt in PROMPTS.items()}, threads=8
        )
    print(experiment.conclude())
