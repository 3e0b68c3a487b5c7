"""An experiment as plain JSON values, for `list`, `show` and `audit`."""

from dataclasses import asdict
from typing import Any

from ledger_core import wording
from ledger_core.reading.experiment import ExperimentView, Step
from ledger_core.reading.figures import ArmView
from ledger_core.rules.versions import TODAY


def brief(view: ExperimentView) -> dict[str, Any]:
    return {
        "ledger": view.ledger,
        "experiment": view.name,
        "stage": view.stage,
        "label": view.label,
        "claim": view.claim,
        "recorded_label": view.recorded_label,
        "reason": view.reason,
        "caveats": view.caveats,
        "question": view.plan.question,
        "model": view.plan.model.name,
        "report_by": view.plan.report_by,
        "overdue": view.is_overdue(),
        "queue_state": view.request.state if view.request else None,
        "queue_place": view.request.place if view.request else None,
        "answers": view.answers,
        "answers_due": view.answers_due,
        "rehearsals": len(view.rehearsals),
        "repeats": [link.target or link.name for link in view.links if link.relation == "repeats"],
        "hash": view.hash,
        "cautions": [asdict(caution) for caution in view.cautions],
    }


def full(view: ExperimentView) -> dict[str, Any]:
    return {
        **brief(view),
        "attempt": view.wording.attempt if view.freeze and view.rule_version == TODAY else None,
        "candidates": [each._asdict() for each in view.candidates],
        "spent": _spent(view),
        "series": view.series and [{"experiment": run.name, "label": run.label} for run in view.series.runs],
        "evidence": [asdict(line) for line in view.evidence],
        "disagreements": view.disagreements,
        "faults": view.findings.faults if view.findings and view.label else [],
        "arms": {name: _arm(arm) for name, arm in view.arms.items()},
        "checks": [
            {
                "kind": view.wording.of(check).title.lower(),
                **check.model_dump(),
                **result.model_dump(),
                "sentence": view.wording.of(check).sentence(result),
            }
            for check, result in view.checks
        ],
        "predictions": [
            {
                "prediction": prediction.model_dump(),
                **(result.model_dump() if result else {"met": None, "figure": None}),
                "sentence": wording.prediction_sentence(prediction, result, view.plan.currency),
            }
            for prediction, result in view.predictions
        ],
        "plan": view.plan.as_signed(),
        "history": [{**asdict(version), "plan": version.plan.as_signed()} for version in view.history],
        "notes": [_when(note) | {"text": note.data.note} for note in view.notes],
        "withdrawal": view.withdrawal and _when(view.withdrawal) | {"text": view.withdrawal.data.reason},
        "links": [asdict(link) for link in view.links],
        "preflights": [_when(each) | each.data.model_dump() for each in view.preflights],
        "freeze": view.freeze
        and {
            "seq": view.freeze.seq,
            "time": view.freeze.time,
            "timestamp": view.timestamp and view.timestamp.isoformat(),
            **view.freeze.frozen.model_dump(include={"identity", "notes"}),
        },
        "replays": [_when(each) | {"signer": each.signer} | each.data.model_dump() for each in view.replays],
        "audits": [_when(each) | {"signer": each.signer} | each.data.model_dump() for each in view.audits],
    }


def _spent(view: ExperimentView) -> dict[str, Any] | None:
    """What every call was measured to cost, the judge's and the trial's too. None without prices."""
    return {"amount": float(view.bill.amount), "currency": view.plan.currency} if view.plan.prices else None


def receipt(view: ExperimentView) -> dict[str, Any]:
    """What an audit says now, whether or not one has been signed."""
    assert view.report is not None
    return {
        "ledger": view.ledger,
        "experiment": view.name,
        **asdict(view.report),
        "claim": view.claim,
        "reason": view.audit_reason,
        "candidates": [each._asdict() for each in view.candidates_under(view.report.label)],
        "caveats": view.caveats,
        "cautions": [asdict(caution) for caution in view.cautions],
        "evidence": [asdict(line) for line in view.evidence],
    }


def _when(step: Step[Any]) -> dict[str, Any]:
    return {"seq": step.seq, "time": step.time}


def _arm(view: ArmView) -> dict[str, Any]:
    return {
        **view.totals.model_dump(exclude={"name"}),
        "held_tokens": view.held_tokens,
        "one_file": asdict(view.one_file),
        "two_file": asdict(view.two_file),
        "by_tag": {
            tag: {**asdict(each), "mean_score": float(each.mean_score)} for tag, each in view.by_tag.items()
        },
    }
