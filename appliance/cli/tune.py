"""`appliance tune`."""

from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import call
from appliance.cli.approvals import Reason, given_reason
from appliance.cli.output import AsJson, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.agents.tuned import Tuned

app = typer.Typer(name="tune")

_Version = Annotated[int, typer.Argument(help="As `appliance tune list` shows it.")]
_WAITING_FOR_APPROVAL = 3


@app.callback(invoke_without_command=True)
def tune(
    context: typer.Context,
    model: Annotated[
        str | None, typer.Option(help="The planner's model, as a spec names it. Default: the last planner's.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Its safetensors folder, or OWNER/MODEL on the Hugging Face hub.")
    ] = None,
    ollama: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where to load the tuned model. Default: the model's endpoint."),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, max=100)] = 3,
    learning_rate: Annotated[float, typer.Option(min=1e-7, max=1e-2)] = 2e-4,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the pairs, and train nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train the planner on earlier runs' preference pairs, and test it against the current one."""
    if context.invoked_subcommand:
        return
    from appliance.agents import tuning
    from appliance.agents.adapters import add_tuned, base_weights
    from appliance.agents.training import require_extra, train
    from appliance.ollama.loader import scratch_folder
    from appliance.schema.candidate import ModelRef
    from appliance.schema.documents import validate

    if not dry_run:
        require_extra()
    named = None if model is None else validate(ModelRef, model, "--model")
    outline = call(tuning.begin, model=named, dry_run=True)
    base, runs = outline.tuned.base, len(outline.tuned.trained_on)
    say(
        f"{outline.tuned.pairs} pairs from {runs} runs train {base.name}, and {outline.held_back_pairs} from "
        f"{len(outline.tuned.held_back)} later runs are held back."
        + (
            f" {outline.barred_runs} runs are left out: their sets are not for training."
            if outline.barred_runs
            else ""
        )
    )
    if dry_run:
        if as_json:
            show_json(outline)
        return
    endpoint = validate(
        ModelRef, {"name": base.name, "endpoint": ollama or base.endpoint}, "--ollama"
    ).endpoint
    assert endpoint
    folder = base_weights(endpoint, base.name, weights)
    training_set = call(tuning.begin, model=base)
    with scratch_folder() as scratch:
        losses = train(folder, training_set.lessons, scratch, epochs, learning_rate, say)
        add_tuned(endpoint, training_set.tuned.name, base.name, folder, scratch)
    say(f"{training_set.tuned.name} is in Ollama. Testing it against the current planner.")
    _report(call(tuning.trial, version=training_set.tuned.version, losses=losses), as_json)


@app.command("test")
def trial(version: _Version, as_json: AsJson = False) -> None:
    """Test a tuned planner whose trial was cut short, or whose opponent has been replaced."""
    from appliance.agents import tuning

    _report(call(tuning.trial, version=version), as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tuned planners, the newest first."""
    from appliance.agents import planners

    found = call(planners.listed)
    if as_json:
        show_json(found)
        return
    rows = (
        (t.version, t.name, t.digest and t.digest[:12], t.status, t.submitter, t.decided_by, _outcome(t))
        for t in found
    )
    header = ("version", "model", "digest", "status", "submitter", "decided by", "trial")
    show_table(header, rows, "No tuned planners yet. Train one with `appliance tune`.")


@app.command()
def approve(version: _Version, reason: Reason = None, as_json: AsJson = False) -> None:
    """Let a tuned planner that won its trial plan the runs that name its base model."""
    from appliance.agents import planners

    tuned = call(planners.approve, version=version, reason=given_reason(reason))
    say(f"{tuned.name} is approved. It now plans in place of {tuned.base.name}.")
    if as_json:
        show_json(tuned)


@app.command()
def reject(version: _Version, reason: Reason = None, as_json: AsJson = False) -> None:
    """Turn a tuned planner down, or take its approval back."""
    from appliance.agents import planners

    tuned = call(planners.reject, version=version, reason=given_reason(reason))
    say(f"{tuned.name} is rejected. `ollama rm {tuned.name}` deletes it.")
    if as_json:
        show_json(tuned)


def _report(tuned: "Tuned", as_json: bool) -> None:
    if as_json:
        show_json(tuned)
    else:
        if tuned.losses:
            show(f"The loss went from {tuned.losses[0]:.3f} to {tuned.losses[-1]:.3f}.")
        show(f"{tuned.name} chose the better proposal in {_outcome(tuned)}.")
    if tuned.status == "pending":
        say(f"It won. It is used once an approver has run `appliance tune approve {tuned.version}`.")
        raise typer.Exit(_WAITING_FOR_APPROVAL)
    say(f"That is no clear win, so it will not be used. `ollama rm {tuned.name}` deletes it.")


def _outcome(tuned: "Tuned") -> str | None:
    if (trial := tuned.trial) is None:
        return None
    earlier = f", after {trial.earlier_trials} other trials on them" if trial.earlier_trials else ""
    return (
        f"{trial.right} of {trial.pairs} held-back pairs, and {trial.against} in {trial.right_before} "
        f"(p = {trial.p_value:.3f} over {trial.runs} runs{earlier})"
    )
