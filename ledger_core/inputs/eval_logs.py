"""Inspect's logs of earlier runs. They give `check` a spread, and never a label."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from ledger_core.errors import BadInput
from ledger_core.extras import require_inspect
from ledger_core.rules.logged import LoggedRun
from ledger_core.rules.prices import Tokens
from ledger_core.schema.plan import Plan

if TYPE_CHECKING:
    from inspect_ai.log import EvalSampleSummary


def read_eval_log(file: Path, plan: Plan) -> LoggedRun:
    """Of as many epochs as the plan has samples, since more would understate the spread."""
    require_inspect()
    from inspect_ai import log

    from ledger_core.inspect_worker.scores import score_among

    if not file.is_file():
        raise BadInput(
            f"{file}: {'is a folder. Give each log with --log' if file.is_dir() else 'no such file'}"
        )
    try:
        spec = log.read_eval_log(file, header_only=True).eval
        samples = log.read_eval_log_sample_summaries(file)
    except Exception as error:  # Inspect promises no kind of error.
        raise BadInput(f"{file}: is no log that Inspect can read ({type(error).__name__})") from None
    scorer, why_none = plan.scorer.name if plan.scorer else None, "it has fewer"
    scores, tokens = defaultdict[str, list[float]](list), defaultdict[str, list[Tokens]](list)
    for sample in (each for each in samples if each.epoch <= plan.samples and not each.error):
        try:
            score = score_among(sample.scores or {}, scorer)
        except ValueError as reason:
            why_none = str(reason)
            continue
        scores[str(sample.id)].append(score)
        if used := _tokens_of(sample, spec.model):
            tokens[str(sample.id)].append(used)
    if len(scores) < 2:
        raise BadInput(f"{file}: a spread needs the scores of two samples or more, and {why_none}")
    means = {name: fmean(some) for name, some in scores.items()}
    return LoggedRun(spec.task, spec.model, spec.task_args, means, dict(tokens))


def _tokens_of(sample: "EvalSampleSummary", model: str) -> Tokens | None:
    """None if the model graded itself, since the log counts both together."""
    is_judged = any(name.startswith("model_graded") for name in sample.scores or ())
    if (usage := sample.model_usage.get(model)) is None or (is_judged and len(sample.model_usage) == 1):
        return None
    cached, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    return Tokens(usage.input_tokens, cached, written, completion=usage.output_tokens)
