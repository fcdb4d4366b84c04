"""The grader for each task."""

from importlib import import_module

from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.worker.graders.base import Grader
from appliance.worker.graders.judge import AskJudge, JudgeGrader

VERSION = 2
"""Part of every tally's key. Raise it with any change to a grade, a question, a schema or a perturbation."""

_GRADERS = {
    "label": ("label", "LabelGrader"),
    "exact": ("exact", "ExactGrader"),
    "number": ("number", "NumberGrader"),
    "math": ("formula", "FormulaGrader"),
    "choice": ("choice", "ChoiceGrader"),
    "qa": ("qa", "QaGrader"),
    "json": ("json_fields", "JsonGrader"),
    "code": ("code", "CodeGrader"),
    "harness": ("harness", "HarnessGrader"),
}


def grader_for(manifest: Manifest, ask_judge: AskJudge | None = None) -> Grader:
    """The grader of a bundle's task. Only that task's module is imported."""
    if manifest.task == "judge":
        if ask_judge is None:
            raise BadInput(
                f"{manifest.ref} is graded by a model, and none is named. Set `judge` in the spec."
            )
        return JudgeGrader(manifest, ask_judge)
    if manifest.task not in _GRADERS:
        raise BadInput(f"{manifest.ref} holds documents with no targets. Use it under `retrieval`.")
    module, name = _GRADERS[manifest.task]
    grader: Grader = getattr(import_module(f"{__package__}.{module}"), name)(manifest)
    return grader
