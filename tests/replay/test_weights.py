"""The model's files against the freeze, with a stand-in for Hugging Face."""

import json
import sys
from fnmatch import fnmatch
from types import SimpleNamespace

import pytest

from runner.servers.hashing import Installation, claimed, hashed
from runner.servers.vllm import VllmServer
from tests.replay.runs import END, TOY, toy_score, write_run
from tests.support.ledgers import MODEL
from tests.support.simulated_vllm import SimulatedVllm

COMMIT = "c" * 40
FILES = {"model.safetensors": "w" * 3_000_000, "config.json": "{}", "tokenizer.json": "{}"}
FILES |= {"chat_template.jinja": "toy"}


class Hub:
    def __init__(self, cache):
        self.folder, self.files, self.revisions = cache / "snapshots" / COMMIT, dict(FILES), []
        self.folder.mkdir(parents=True)

    def snapshot_download(self, name, revision, allow_patterns, ignore_patterns, dry_run=False):
        if not self.files:
            raise OSError("404: no such repository")
        self.revisions.append(revision)
        wanted = [file for file in self.files if any(fnmatch(file, each) for each in allow_patterns)]
        if dry_run:
            common = {"commit_hash": COMMIT, "will_download": True}
            return [SimpleNamespace(filename=f, file_size=len(self.files[f]), **common) for f in wanted]
        for file in wanted:
            (self.folder / file).write_text(self.files[file])
        return str(self.folder)

    def holds(self):
        return {file.name for file in self.folder.iterdir()}


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "cache")
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setattr("runner.replay.model.load_tokenizer", lambda files: (TOY, {END}))
    monkeypatch.setattr("runner.replay.model.embedded_scorer", lambda folder: toy_score)
    return hub


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """The author's copy lies under the model's very name, as if it had come with the ledger."""
    monkeypatch.chdir(tmp_path)
    own = tmp_path / MODEL
    own.mkdir()
    for name, content in FILES.items():
        (own / name).write_text(content)
    items = Installation(model=own, tokenizer=own, packages=[]).measure()
    return [*items, hashed("model", "commit", COMMIT)]


def test_the_frozen_commit_is_fetched_announced_and_hashed(folder, replay, frozen, hub):
    write_run(folder, identity=frozen, model={"name": MODEL, "revision": "main"})
    done = replay()
    assert done.status == 0 and set(hub.revisions) == {COMMIT}
    assert f"Downloading 3 MB of {MODEL} at {COMMIT}" in done.err
    assert "Hashed, and the same as frozen: weights, tokenizer, chat template." in done.out
    assert "on weights hashed as frozen" in done.out and "does not pin" not in done.out


@pytest.mark.parametrize(
    ("file", "part"),
    [("model.safetensors", "weights"), ("config.json", "weights"), ("tokenizer.json", "tokenizer")],
)
def test_other_files_than_the_frozen_ones_are_not_replayed(folder, replay, frozen, hub, file, part):
    write_run(folder, identity=frozen)
    hub.files[file] += " "
    done = replay()
    assert done.status == 2 and f"the frozen hash of the {part} is not that of {MODEL}" in done.err


def test_a_frozen_commit_that_is_not_the_plans_revision_is_not_replayed(folder, replay, frozen, hub):
    write_run(folder, identity=frozen, model={"name": MODEL, "revision": "d" * 40})
    done = replay()
    assert done.status == 2 and "d" * 40 in done.err and not hub.revisions


def test_where_the_freeze_only_claims_a_model_the_result_says_so(folder, replay):
    write_run(folder)
    done = replay()
    assert done.status == 0 and f"from commit {COMMIT}, which the freeze does not pin" in done.out
    assert "which has no hash of them: weights, tokenizer, chat template." in done.out
    assert "on weights not checked against the freeze" in done.out


@pytest.mark.parametrize("files", [{}, {"pytorch_model.bin": "pickle", "tokenizer.json": "{}"}])
def test_closed_weights_never_pass_and_no_pickle_is_fetched(folder, replay, hub, files):
    write_run(folder)
    hub.files = files
    with SimulatedVllm(model=MODEL) as vllm:
        for done in (replay(), replay("--server", vllm.url)):
            assert done.status == 2 and "are closed, or out of reach" in done.err and not hub.holds()


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("config.json", {"quantization_config": {}}, "quantised"),
        ("config.json", {"transformers_weights": "adapter_model.bin"}, "names code or files"),
        ("config.json", {"text_config": {"attn_implementation": "someone/kernel"}}, "names code or files"),
        ("model.safetensors.index.json", {"weight_map": {"a": "tokenizer.model"}}, "index names a file"),
        ("model.safetensors.index.json", [], "cannot load"),
        ("generation_config.json", {"repetition_penalty": 1.1}, "repetition_penalty of its own"),
    ],
)
def test_a_model_with_settings_that_replay_cannot_trust_is_refused(
    folder, replay, hub, file, content, reason
):
    write_run(folder)
    hub.files[file] = json.dumps(content)
    done = replay()
    assert done.status == 2 and reason in done.err


@pytest.mark.parametrize(("flags", "status"), [("--dtype half", 0), ("--quantization fp8", 2), ("-q awq", 2)])
def test_the_frozen_servers_flags_say_whether_it_bent_the_choice(folder, replay, hub, flags, status):
    write_run(folder, identity=[claimed("server", "flags", f"--generation-config vllm {flags}")])
    hub.files["generation_config.json"] = json.dumps({"repetition_penalty": 1.1})
    assert replay().status == status


def test_a_server_that_nobody_hashed_is_taken_at_its_word_and_said_to_be(
    folder, replay, frozen, hub, monkeypatch
):
    write_run(folder, identity=frozen)
    with SimulatedVllm(model=MODEL) as vllm:
        done = replay("--server", vllm.url)
        assert done.status == 2 and "HTTP 404 with no prompt_logprobs" in done.err
        monkeypatch.setattr(VllmServer, "score", staticmethod(toy_score))
        done = replay("--server", vllm.url)
        assert done.status == 0 and "model.safetensors" not in hub.holds()
        assert "Not hashed here, so only the server's word: weights." in done.out
        assert "vLLM 0.32.0, on weights not checked against the freeze" in done.out
        vllm.root = f"/cache/snapshots/{'d' * 40}"
        assert replay("--server", vllm.url).status == 2
