"""What may be SUPPORTED, but only with its caution beside the label; and the five lines of evidence."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

import ledger_core
from ledger_core import Paused, Refused
from ledger_core.reading.amendments import plan_changes
from ledger_core.wording import weaknesses
from tests.support.agents import QUESTIONS, Model, clean_plan, frozen, number_in, request, text_of
from tests.support.ledgers import MODEL, reply, start_call, sums
from tests.support.simulated_vllm import SimulatedVllm

PAIR = {"arm": "lean", "baseline": "base"}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0), backlog=64) as server:
        yield server.getsockname()


def test_a_clean_run_has_a_headline_five_lines_and_no_caution(ledger, conclude, command):
    Model().compare((experiment := frozen(ledger)).run())
    done = conclude(experiment)
    assert (done["label"], done["cautions"]) == ("SUPPORTED", {})
    shown = " ".join(command("show", "trial", ledger.folder, "--details").out.split())
    assert shown.startswith(
        "lab/trial: SUPPORTED The claim: "
        "lean scores at most 15 points below base and takes at most 0.8 times base's tokens, "
        "leaving out questions dearer than any seen (fewer than 1 in 6). "
        "lean can replace base: it passed every check."
    )
    assert (
        "○ Did the plan come first? the author's clock says so "
        "○ Was this the only attempt? attempt 1 of 1 on this ledger "
        "○ Is every call here? nothing shows it "
        "○ Did the named model say this? nothing shows it "
        "● Does the label follow? all recomputed from raw replies, "
        "though the agents' own code made answers of them "
        "The author asked: Is lean cheaper than base? Why this label "
        # The ends are 0.4 * 0.05 ** (1 / 20) and 0.4 + 0.05 ** (-1 / 20) - 1.
        "Every check of the rule passed. On 20 questions, lean scored 100.0% and base 100.0%, against a "
        "claim of at most 15 points worse; lean took 0.40 times base's tokens; the interval is 0.34 to 0.56."
    ) in shown
    assert command("list", ledger.folder).out.endswith("SUPPORTED\n")
    assert list(ledger_core.experiments_frame(ledger.folder)["cautions"]) == [""]


@pytest.mark.slow
def test_every_caution_stands_beside_the_label_for_every_reader(ledger, conclude, command, listener):
    def trouble(arm, number):
        cut = json.loads(reply("It is"))
        cut["choices"][0]["finish_reason"] = "length"
        return httpx.Response(200, json=cut) if (arm, number) == ("base", 2) else None

    prices = [
        {"input": 10, "cached_input": 1, "output": 30},
        {"model": "small", "input": 0.001, "cached_input": 0, "output": 0},
    ]
    rule = {"cost": {**PAIR, "measure": "price", "pass_at_most": 0.8, "fail_above": 1}}
    wider = {**rule, "quality": {**PAIR, "margin": 0.35}}
    settings = {"model": {"name": MODEL, "others": ["small"]}, "prices": prices}
    first = frozen(ledger, name="first", rule=wider, **settings)
    Model(wrong=[("lean", n) for n in range(QUESTIONS)]).compare(first.run())
    first.analyse()
    model = Model(trouble, tokens=lambda arm, _: 470 if arm == "lean" else 100)
    model.compare(ledger.rehearse(clean_plan(name="other"), sums(3)))
    experiment = ledger.preregister(clean_plan(rule, grader="own", **settings))
    experiment.amend(clean_plan(wider, grader="own", **settings), "Tidy the wording")
    experiment.freeze(sums(QUESTIONS - 1), grader=str.__eq__)
    with suppress(Paused), experiment.run() as run:
        start_call(run, "base", "{}", question=7)
        run.pause("for tea")
    with experiment.resume() as run:
        agents = model.agents(run, {"lean": "small"})

        def base(question):  # Had lean gone round, it could not pass.
            socket.create_connection(listener).close()
            return agents["base"](question)

        run.compare({**agents, "base": base})
    done = conclude(experiment)
    expected = {
        "unrecorded": "base opened connections that went round the recorder, 18 times",
        "attempts": "attempt 2 of 2 on these questions. The others, as recorded: lab/first (NOT SUPPORTED)",
        "rehearsed": "3 of its 19 questions had been asked in a rehearsal of lab/other",
        "amended": "(“Tidy the wording”): rule.quality.margin went from 0.15 to 0.35.",
        "weak-rule": "35 points",
        # 19 * 470, over 17 * 100 and 105 each for the cut reply and the lost call.
        "prices": "but 4.68 times its tokens. The rates are the author's. A million tokens cost 10",
        "own-grader": "own grader",
        "unanswered": "base lacks 2 of 19 answers, filled against the claim. In 1 of them, a reply was cut",
        "resumed": "resumed 1 time (for tea), with 2 answers filled",
    }
    assert (done["label"], list(done["cautions"])) == ("SUPPORTED", list(expected))
    assert done["evidence"][1:3] == [
        "attempt 2 of 2 on this ledger",
        "perhaps not: base went round the recorder",
    ]
    assert done["evidence"][4] == "some grades are the author's own"
    readers = [
        command(*words, ledger.folder).out
        for words in (["show", "trial"], ["audit", "trial"], ["audit", "--all"])
    ]
    readers += [
        str(command("show", "trial", ledger.folder, "--json").json()["cautions"]),
        ledger_core.experiments_frame(ledger.folder).set_index("experiment").loc["trial", "cautions"],
    ]
    row = command("list", ledger.folder).out.splitlines()[-1]
    for kind, words in expected.items():
        assert words in done["cautions"][kind]
        assert all(kind in text and words in text for text in readers)
        assert kind.replace("attempts", "attempt 2 of 2") in row
    assert "attempt 1 of 2" in command("show", "first", ledger.folder).out


@pytest.mark.parametrize("public", [True, False])
@pytest.mark.slow
def test_a_stranger_sees_attempts_and_late_rehearsals_under_any_name(
    ledger, conclude, command, monkeypatch, tmp_path, public
):
    shouted = [(f" {text.upper()}", expected) for text, expected in sums(4)]
    for name, questions in (("a", sums(4)), ("unrelated", sums(4, start=4)), ("b", shouted[:3])):
        rule = {"quality": {**PAIR, "margin": 0.1}} if name == "unrelated" else None
        experiment = frozen(ledger, questions, name=name, rule=rule, publish_texts=public)
        if name == "b":
            Model().compare(ledger.rehearse(clean_plan(name="late", publish_texts=public), sums(2)))
        Model().compare(experiment.run())
    conclude(experiment)
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))
    shown = command("show", "b", ledger.folder, "--json").json()
    assert [each["text"] for each in shown["cautions"]] == [
        "This is attempt 3 of 3 on these questions. "
        "The others, as recorded: lab/late (rehearsal), lab/a (ended).",
        "2 of its 3 questions had been asked in a rehearsal of lab/late.",
    ]
    assert shown["evidence"][4]["strength"] == ("strong" if public else "weak")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"quality": {**PAIR, "margin": 0.151}}, "15.1 points"),
        ({"quality": {**PAIR, "margin": 0.1, "confidence": 0.89}}, "89% confidence"),
        ({"cost": {**PAIR, "pass_at_most": 1, "fail_above": 1}}, "no saving"),
        (
            {
                "quality": {"arm": "base", "baseline": "lean", "margin": 0.1},
                "floor": {"arm": "lean", "at_least": 0.5},
            },
            "its quality is not",
        ),
        ({"quality": None, "no_quality_check": "No time."}, "its quality is not"),
    ],
)
def test_a_weak_rule_is_accepted_and_named(rule, words):
    (weakness,) = weaknesses(clean_plan(rule).rule)
    assert words in weakness


def test_an_amendment_at_the_end_of_a_long_text_shows():
    (change,) = plan_changes(
        {"system": "Be careful. " * 20 + "Be fair."}, {"system": "Be careful. " * 20 + "Be kind."}
    )
    assert "Be fair." in change and "Be kind." in change


@pytest.mark.parametrize(
    ("hosts", "in_a_thread", "kinds"),
    [(["127.0.0.1:{}"], False, []), (["127.0.0.1:1"], True, ["unrecorded"])],
)
def test_traffic_to_a_host_that_the_plan_names_is_no_caution(
    ledger, conclude, listener, hosts, in_a_thread, kinds
):
    def tool():
        socket.create_connection(listener).close()

    experiment = frozen(ledger, sums(2), tool_hosts=[host.format(listener[1]) for host in hosts])
    with experiment.run() as run, ThreadPoolExecutor() as pool:
        agents = Model().agents(run)

        def lean(question):
            pool.submit(tool).result() if in_a_thread else tool()
            return agents["lean"](question)

        run.compare({**agents, "lean": lean})
    assert list(conclude(experiment)["cautions"]) == kinds


@pytest.mark.parametrize("goes_round", [False, True])
def test_asynchronous_agents_are_watched_and_a_graders_traffic_is_not_theirs(
    ledger, conclude, listener, goes_round
):
    def grader(answer, expected):
        socket.create_connection(listener).close()
        return answer == expected

    async def compare(run):
        agents = Model().async_agents(run)

        async def lean(question):
            if goes_round:
                (await asyncio.open_connection(*listener))[1].close()
            return await agents["lean"](question)

        await run.compare_async({**agents, "lean": lean}, concurrency=4)

    with (experiment := frozen(ledger, sums(6), grader=grader)).run() as run:
        asyncio.run(compare(run))
    said = conclude(experiment)["cautions"].get("unrecorded", "")
    assert ("lean opened" in said, "base opened" in said) == (goes_round, False)


@pytest.mark.parametrize(
    ("case", "label", "line"),
    [
        ("clean", "UNINFORMATIVE", "the server's counters equal the journal"),
        (
            "used in a pause",
            "UNINFORMATIVE",
            "the server's counters equal the journal, except across a pause or a restart",
        ),
        ("used in the run", "NOT EVALUABLE", "perhaps not: the server's counters differ from the journal"),
    ],
)
@pytest.mark.slow
def test_the_counters_vouch_only_for_what_they_cover(ledger, conclude, case, label, line):
    with SimulatedVllm(
        answer=lambda messages: str(2 * number_in(messages[0]["content"])), model=MODEL
    ) as vllm:
        experiment = frozen(ledger, sums(2), vllm=vllm.url)
        for arm, sitting in (("base", experiment.run), ("lean", experiment.resume)):
            with suppress(Paused), sitting() as run, run.client() as client:
                run.answer_all(
                    arm, lambda question: text_of(client.post(**request("", question, url=vllm.url)))
                )
                if arm == "base":
                    run.pause("for tea")
                if case == "used in the run":
                    vllm.foreign_call()
                    run._session._read_counters()
            if case == "used in a pause":
                vllm.foreign_call()
    done = conclude(experiment)
    assert (done["label"], done["evidence"][2]) == (label, line)


def test_audit_can_require_a_label(ledger, conclude, command):
    Model().compare((experiment := frozen(ledger, sums(2))).run())
    assert command("audit", "--all", ledger.folder, "--require", "uninformative").status == 1
    conclude(experiment)
    for words in (["trial"], ["--all"]):
        statuses = [
            command("audit", *words, ledger.folder, "--require", label)
            for label in ("uninformative", "SUPPORTED", "good")
        ]
        assert [done.status for done in statuses] == [0, 1, 2]
        assert "lab/trial is UNINFORMATIVE, and --require asks for SUPPORTED" in statuses[1].err


def test_a_new_run_cannot_hold_an_event_of_version_1(ledger):
    with frozen(ledger).run(), pytest.raises(Refused, match=r"cannot hold answer\.recorded/1"):
        answer = {
            "arm": "lean",
            "question": 1,
            "answer": ["2"],
            "raised": False,
            "correct": True,
            "calls": [],
        }
        ledger._writer.append("answer.recorded/1", "trial", answer)


def test_an_agents_thread_is_watched_without_replacing_how_threads_start(ledger, conclude, listener):
    def connect():
        socket.create_connection(listener).close()

    with ThreadPoolExecutor(1) as older, (experiment := frozen(ledger, sums(3))).run() as run:
        older.submit(int).result()
        agents = Model().agents(run)

        def base(question):
            older.submit(connect).result()  # It ran before any question, so it is nobody's.
            return agents["base"](question)

        def lean(question):
            with ThreadPoolExecutor(1) as own:
                own.submit(connect).result()
            return agents["lean"](question)

        run.compare({"base": base, "lean": lean})
        assert threading.Thread.start.__code__.co_filename == threading.__file__
    said = conclude(experiment)["cautions"]["unrecorded"]
    assert "lean opened connections that went round the recorder, 3 times" in said and "base" not in said
