"""All that is used of Inspect beyond its public names."""

from inspect_ai._eval.loader import load_tasks, resolve_task_args
from inspect_ai._util.file import FileSystem
from inspect_ai._util.registry import registry_params, registry_unqualified_name
from inspect_ai._util.working import report_sample_waiting_time
from inspect_ai.log._samples import ActiveSample, sample_active
from inspect_ai.model._model import init_active_model, init_model_roles
from inspect_ai.scorer._scorer import unique_scorer_name

__all__ = [
    "ActiveSample",
    "FileSystem",
    "init_active_model",
    "init_model_roles",
    "load_tasks",
    "registry_params",
    "registry_unqualified_name",
    "report_sample_waiting_time",
    "resolve_task_args",
    "sample_active",
    "unique_scorer_name",
]
