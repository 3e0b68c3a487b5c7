"""The surcharges in Gemini's formats. Its code execution and its reading of a URL cost only their tokens."""

from collections.abc import Iterator
from typing import Any

from ledger_core.wire.base import Surcharge
from ledger_core.wire.documents import as_object, as_text, dig, objects_in

_INPUTS: dict[str, Surcharge] = {"audio": "audio input"}
_OUTPUTS: dict[str, Surcharge] = {"audio": "audio output", "image": "image output", "video": "video output"}
_SIGNS_OF_SEARCH = ("webSearchQueries", "imageSearchQueries", "searchEntryPoint")
_SIGNS_OF_GROUNDING = ("groundingChunks", "retrievalQueries", "googleMapsWidgetContextToken")
_TOOLS: dict[str, Surcharge] = {
    "google_search": "web search",
    "google_maps": "grounding",
    "retrieval": "grounding",
    "file_search": "file search",
}


def in_content(usage: Any, candidates: list[dict[str, Any]]) -> Iterator[Surcharge | None]:
    yield from _modalities(dig(usage, "promptTokensDetails"), "tokenCount", _INPUTS)
    yield from _modalities(dig(usage, "candidatesTokensDetails"), "tokenCount", _OUTPUTS)
    for candidate in candidates:
        grounding = as_object(candidate.get("groundingMetadata"))
        if any(map(grounding.get, _SIGNS_OF_SEARCH)):
            yield "web search"
        elif any(map(grounding.get, _SIGNS_OF_GROUNDING)):
            yield "grounding"


def in_interaction(usage: Any, steps: list[dict[str, Any]]) -> Iterator[Surcharge | None]:
    yield from _modalities(dig(usage, "input_tokens_by_modality"), "tokens", _INPUTS)
    yield from _modalities(dig(usage, "output_tokens_by_modality"), "tokens", _OUTPUTS)
    for tool in objects_in(dig(usage, "grounding_tool_count")):
        if tool.get("count"):
            yield _TOOLS.get(as_text(tool.get("type")), "grounding")
    for step in steps:
        yield _TOOLS.get(as_text(step.get("type")).removesuffix("_call"))


def _modalities(counts: Any, key: str, billed: dict[str, Surcharge]) -> Iterator[Surcharge | None]:
    return (billed.get(as_text(each.get("modality")).lower()) for each in objects_in(counts) if each.get(key))
