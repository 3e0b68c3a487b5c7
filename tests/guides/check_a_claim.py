"""It calls no model, and starts from the study's report."""

GIVEN = ["docs/smaller-model.html"]
