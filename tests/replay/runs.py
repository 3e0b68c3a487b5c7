"""Validly signed runs whose calls say whatever a test likes, and a toy model to score them."""

import json
from types import SimpleNamespace

from ledger_core import Ledger
from tests.support.ledgers import MODEL, record_answer, small_plan, start_call, sums

END, TH = 0, 1
"""The toy's tokens are characters, and these two: the end of a turn, and "th"."""


class ToyTokenizer:
    eos_token_id, chat_template = END, "toy"

    def __len__(self):
        return 256

    def apply_chat_template(self, messages, **_):
        return "".join(f"<{turn['role']}>{turn['content']}" for turn in messages) + "<assistant>"

    def encode(self, text, **_):
        return [ord(character) for character in text.replace("th", chr(TH))]

    def decode(self, ids, **_):
        return "".join(chr(token) for token in ids if token != END).replace(chr(TH), "th")


TOY = ToyTokenizer()


def toy_reply(prompt):
    """It spells "th" as two tokens, as a real model sometimes departs from its tokenizer."""
    number = int(TOY.decode(prompt).split()[2])
    return [*map(ord, f"{2 * number} is the sum"), END]


def toy_score(prompt, reply, lead=5.0):
    own = toy_reply(prompt)
    choices = [own[place] if reply[:place] == own[:place] else END for place in range(len(reply))]
    return [(choice, 0.0 if choice == token else lead) for choice, token in zip(choices, reply, strict=True)]


def toy_call(question):
    messages = [{"role": "user", "content": question}]
    prompt = TOY.encode(TOY.apply_chat_template(messages))
    request = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 20}
    reply = {"object": "chat.completion", "model": MODEL, "prompt_token_ids": prompt}
    reply |= {"choices": [{"index": 0, "finish_reason": "stop"}], "usage": {"prompt_tokens": len(prompt)}}
    call = Call(request=request, reply=reply)
    call.say(toy_reply(prompt))
    return call


class Call(SimpleNamespace):
    purpose, model, is_lost = "question", None, False

    @property
    def choice(self):
        return self.reply["choices"][0]

    def say(self, ids, tokenizer=TOY):
        """Rewrites the text, the ids and the count together."""
        text = tokenizer.decode(ids, skip_special_tokens=True)
        self.choice.update(message={"role": "assistant", "content": text}, token_ids=ids)
        self.reply["usage"].pop("total_tokens", None)
        self.reply["usage"]["completion_tokens"] = len(ids)

    def drop_ids(self):
        del self.choice["token_ids"], self.reply["prompt_token_ids"]

    def record(self, run, arm, number):
        started = start_call(
            run, arm, json.dumps(self.request), question=number, purpose=self.purpose, model=self.model
        )
        if self.is_lost:
            started.fail("it timed out")
        else:
            started.finish(self.reply if isinstance(self.reply, str) else json.dumps(self.reply))
        return started.seq


def write_run(folder, edits=None, *, make=toy_call, questions=4, identity=(), loads=(), **plan):
    """`edits` maps a question's number to what is done to lean's call. Returns those calls' seqs."""
    server = {"kind": "other", "cache_report": False}
    monitor, seqs = SimpleNamespace(identity=lambda: list(identity)), []
    with Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(**{"server": server, **plan}))
        experiment.freeze(sums(questions), server=monitor)
        with experiment.run() as run:
            for call in loads:
                call.record(run, "lean", None)
            for arm in ("base", "lean"):
                for number, question in enumerate(run.questions, 1):
                    call = make(question.text)
                    if edit := arm == "lean" and (edits or {}).get(number):
                        edit(call)
                        seqs.append(call.record(run, arm, number))
                    else:
                        call.record(run, arm, number)
                    record_answer(run, arm, number, question.expected)
    return seqs
