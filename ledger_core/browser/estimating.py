"""A site's estimator. It draws the first estimate when the site is written, and the rest in the browser."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import tomli_w
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ledger_core.designs.specialists.estimator.arms import ESTIMATED_ARMS, Prices
from ledger_core.designs.specialists.estimator.calibration import Calibration
from ledger_core.designs.specialists.estimator.estimate import estimate
from ledger_core.designs.specialists.generator import MOST_ROWS
from ledger_core.designs.specialists.pasted import (
    MOST_FILES,
    PASTED,
    read_pasted,
    require_distinct_names,
    what_was_read,
)
from ledger_core.errors import BadInput, LedgerError
from ledger_core.render.chart import strokes
from ledger_core.render.estimator import (
    DEAREST,
    LARGEST_WINDOW,
    USUAL_FILES,
    USUAL_ROWS,
    USUAL_WINDOW,
    crossing_of,
    offered_plan,
)
from ledger_core.render.markup import renderer
from ledger_core.schema.plan import MOST_QUESTIONS, USUAL_QUESTIONS, USUAL_TWO_FILE_SHARE

Rate = Annotated[float, Field(ge=0, le=DEAREST)]

_CALIBRATION = TypeAdapter(Calibration)
_render = renderer(address=lambda *_: None)


class Form(BaseModel):
    """The site draws its boxes from these."""

    files: int = Field(USUAL_FILES, title="Files", ge=1, le=MOST_FILES)
    rows: int = Field(USUAL_ROWS, title="Rows in a file", ge=1, le=MOST_ROWS)
    questions: int = Field(USUAL_QUESTIONS, title="Questions", ge=1, le=MOST_QUESTIONS)
    window: int = Field(USUAL_WINDOW, title="Window, in tokens", ge=1, le=LARGEST_WINDOW)
    two_files: int = Field(round(100 * USUAL_TWO_FILE_SHARE), title="On two files, in %", ge=0, le=100)
    input: Rate | None = Field(None, title="Input")
    cached_input: Rate | None = Field(None, title="Cached input")
    output: Rate | None = Field(None, title="Output")

    @property
    def prices(self) -> Prices | None:
        if self.input is None or self.cached_input is None or self.output is None:
            if (self.input, self.cached_input, self.output) != (None, None, None):
                raise BadInput("Give all three prices, or none. Where cached input is free, write 0.")
            return None
        return Prices(self.input, self.cached_input, self.output)


class Estimated(NamedTuple):
    html: str


def as_text(calibration: Calibration) -> str:
    return _CALIBRATION.dump_json(calibration).decode()


def from_text(text: str) -> Calibration:
    values = json.loads(text)
    costs = values["prompt_costs"]
    costs["replies"] = {tuple(key.split(",")): tokens for key, tokens in costs["replies"].items()}
    return _CALIBRATION.validate_python(values)


def estimated(calibration: str, taken: list[str], pasted: str, boxes: Mapping[str, str]) -> Estimated:
    """`calibration` is from `as_text`, and `taken` has the names of the site's experiments."""
    try:
        return Estimated(
            _render("estimator.in_a_site", _told(from_text(calibration), taken, pasted, _form(boxes)))
        )
    except LedgerError as error:
        return Estimated(_render("parts.notice", "Nothing can be estimated", error))


def _form(boxes: Mapping[str, str]) -> Form:
    try:
        return Form.model_validate({name: value or None for name, value in boxes.items()})
    except ValidationError as error:
        first = error.errors()[0]
        title = Form.model_fields[str(first["loc"][0])].title
        raise BadInput(f"{title}: {first['msg'].removeprefix('Input ')}.") from None


def _told(calibration: Calibration, taken: list[str], pasted: str, form: Form) -> dict[str, Any]:
    files = read_pasted(pasted) if pasted.strip() else []
    require_distinct_names(files)
    result = estimate(
        calibration,
        [file.size for file in files] or [calibration.usual_file(form.rows)] * form.files,
        form.questions,
        two_file_share=form.two_files / 100,
        window=form.window,
        prices=form.prices,
    )
    plan = offered_plan(result, taken, form.prices, is_pasted=bool(files))
    return {
        "read": what_was_read(PASTED, files) if files else [],
        "estimate": result,
        "strokes": strokes(ESTIMATED_ARMS),
        "crossing": crossing_of(result),
        "plan": plan,
        "toml": plan and tomli_w.dumps(plan),
        "most_rows": MOST_ROWS,
    }
