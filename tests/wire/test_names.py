import pytest

from ledger_core.wire.names import same_model


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06"),
        ("gpt-4", "gpt-4-0613"),
        ("claude-x", "claude-x-20250929"),
        ("claude-x@20250929", "claude-x-2025-09-29"),
        ("claude-x-latest", "claude-x@20250929"),
        ("claude-opus-4-0", "claude-opus-4-20250514"),
        ("gemini-x", "models/gemini-x-001"),
        ("gemini-x-preview", "publishers/google/models/gemini-x-preview-05-20"),
        ("mistral-large-latest", "mistral-large-2411"),
        ("command-r", "command-r-08-2024"),
        ("llama3", "llama3:latest"),
        ("Qwen/Qwen3-8B", "qwen/qwen3-8b"),
    ],
)
def test_a_dated_form_of_a_name_is_no_other_model(a, b):
    assert same_model(a, b) is same_model(b, a) is True


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06"),
        ("gpt-4-0314", "gpt-4-0613"),
        ("gemini-x-001", "gemini-x-002"),
        ("gpt-4o", "gpt-4o-mini"),
        ("gpt-4o-2024-07-18", "gpt-4o-mini-2024-07-18"),
        ("claude-opus-4", "claude-opus-4-1-20250805"),
        ("qwen-7b", "qwen-72b"),
        ("llama3:8b", "llama3:latest"),
        ("model-1", "model-2"),
        *(("model", f"model-{number}") for number in (0, 1, 100, 1000, 1024, 2048, 4096, 12345678)),
        ("one/model", "another/model"),
    ],
)
def test_other_names_are_other_models(a, b):
    assert same_model(a, b) is same_model(b, a) is False
