"""Commands that train, sweep and serve a router."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import opened
from appliance.cli import serving, tls
from appliance.cli.output import AsJson, say, show, show_json, show_table
from appliance.cli.progress import watcher

if TYPE_CHECKING:
    from appliance.routing.schema.sweep import Sweep
    from appliance.schema.verdict import Interval

app = typer.Typer(
    name="route", help="Train, test and serve a router that adapts to load.", no_args_is_help=True
)

_Router = Annotated[
    str, typer.Argument(metavar="ROUTER", help="NAME for the latest version, or NAME/VERSION.")
]


@app.command()
def train(
    spec: Annotated[Path, typer.Argument(help="A route_spec.yaml.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the spec and count the requests.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure each arm once on Ollama, and train a router in a simulator."""
    from appliance.routing import training

    store, person = opened()
    if dry_run:
        seen = training.preview(store, person, spec)
        if as_json:
            return show_json(seen)
        show(
            f"{seen.name}: {seen.arms} arms. {_items(seen.items)}\n"
            f"Measuring takes {seen.requests:,} requests at most."
        )
        return show(
            "\n".join(f"Approval is needed: {why}." for why in seen.needs_approval)
            or "No approval is needed."
        )
    with _stoppable(as_json), watcher() as watch:
        done = training.train(store, person, spec, watch)
    for notice in done.notices:
        say(f"Note: {notice}")
    if as_json:
        return show_json(done)
    rows = ((arm.arm, f"{arm.accuracy:.1%}", f"{arm.seconds:.2f}", f"{arm.tokens:,.0f}") for arm in done.arms)
    show_table(("arm", "right", "seconds", "tokens"), rows, "")
    best = done.validation
    return show(
        f"\nTrained {done.name}/{done.version} with {done.requests:,} requests. {_items(done.items)}\n"
        f"Of {done.rounds} rounds, round {best.round} was kept. Over {done.rates[0]:g} to "
        f"{done.rates[-1]:g} requests a second, it had {best.on_time:.1%} of answers on time, "
        f"and {best.right_on_time:.1%} right as well.\n"
        f"Test it with `appliance route sweep {done.name}`."
    )


@app.command()
def sweep(
    router: _Router,
    live: Annotated[
        bool, typer.Option("--live", help="Send the load to Ollama, and check the simulator.")
    ] = False,
    rates: Annotated[
        str, typer.Option(metavar="R,...", help="Requests per second. Default: those of training.")
    ] = "",
    policies: Annotated[
        str,
        typer.Option(
            metavar="P,...", help="Of router, fixed, least_queue, task_only and oracle. Default: all."
        ),
    ] = "",
    requests: Annotated[int, typer.Option(help="The most per rate, policy and seed.")] = 400,
    seconds: Annotated[
        float | None, typer.Option(help="How long they arrive at most. Default: 60 if live.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="Repeats with other arrivals. Default: 5, or 1 if live.")
    ] = None,
    mixed: Annotated[int, typer.Option(help="Live: how many paths that mix arms to try.")] = 20,
    evalset: Annotated[str | None, typer.Option(help="Another set, in place of the held-out items.")] = None,
    version: Annotated[str | None, typer.Option(help="Its version. Default: the latest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare a router with its baselines, from idle to overload."""
    from appliance.routing import sweeping
    from appliance.schema.documents import validate

    options = {
        "rates": rates.replace(",", " ").split(),
        "policies": policies.replace("-", "_").replace(",", " ").split(),
    }
    amounts = {"requests": requests, "seconds": seconds, "seeds": seeds, "mixed": mixed}
    load = validate(
        sweeping.Load,
        {**options, **amounts, "live": live, "evalset": evalset, "version": version},
        "The options",
    )
    store, person = opened()
    with _stoppable(as_json), watcher() as watch:
        result = sweeping.sweep(store, person, router, load, watch)
    for notice in result.notices:
        say(f"Note: {notice}")
    if as_json:
        show_json(result)
    else:
        _show_sweep(result)


@app.command()
def serve(
    router: _Router,
    port: serving.Port = 11435,
    host: serving.Host = "127.0.0.1",
    deadline: Annotated[
        float | None,
        typer.Option(
            min=0.001, max=86_400, help="For a request with none. Default: the longest of training."
        ),
    ] = None,
    tls_cert: tls.Certificate = None,
    tls_key: tls.Key = None,
    no_token: serving.NoToken = False,
    as_json: AsJson = False,
) -> None:
    """Offer a router as a chat model, with a deadline per request."""
    from appliance.routing.serving import serve as serve_router

    with serving.handling_text(as_json):
        serve_router(
            *opened(), router, deadline, serving.place(host, port, tls_cert, tls_key, no_token, as_json)
        )


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the trained routers."""
    from appliance.routing import checkpoints

    found = checkpoints.listed(*opened())
    if as_json:
        return show_json(found)
    rows = (
        (f"{one.name}/{one.version}", one.evalset, one.checkpoint or "deleted with its set") for one in found
    )
    return show_table(
        ("router", "trained on", "checkpoint"), rows, "No routers yet. Run `appliance route train SPEC`."
    )


@contextmanager
def _stoppable(as_json: bool) -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with serving.handling_text(as_json):
            yield
    except KeyboardInterrupt:
        say("Stopped. What was measured is kept, and the same command goes on from there.")
        raise typer.Exit(1) from None


def _items(counts: dict[str, int]) -> str:
    text = "Items: {training:,} train, {validation:,} validate, {held_out:,} are held out."
    return text.format(**counts)


def _show_sweep(result: "Sweep") -> None:
    from appliance.routing.schema.sweep import TITLES

    def points(value: "Interval | None", sign: str = "") -> str | None:
        if value is None:
            return None
        return "{} ({} to {})".format(*(f"{100 * bound:{sign}.1f}" for _, bound in value))

    rows = (
        (
            f"{point.rate:g}",
            TITLES[point.policy],
            points(point.figures.right_on_time),
            *(
                [point.simulated and f"{100 * point.simulated.right_on_time.estimate:.1f}"]
                if result.live
                else []
            ),
            points(point.router_lead, "+"),
            f"{100 * point.figures.on_time.estimate:.1f}",
            *(value and f"{value.estimate:.2f}" for value in (point.figures.p50, point.figures.p95)),
        )
        for point in result.points
    )
    header = (
        "rate",
        "policy",
        "% right on time",
        *(["simulated"] if result.live else []),
        "router's lead",
        "% on time",
    )
    show_table((*header, "p50 s", "p95 s"), rows, "")
    show(f"\n{result.items:,} items of {result.evalset}, {result.seeds} seed(s), 95% intervals.")
    if same := result.agreement:
        show(
            f"Of {same.pairs} pairs that the simulator puts 5 points apart, "
            f"{same.pairs_in_order} kept their order.\n"
            f"Its median error is {same.p50_error:.0%} on p50 and {same.p95_error:.0%} on p95, "
            f"and its worst {same.worst_latency_error:.0%}."
        )
    if mixed := result.mixed_paths:
        show(
            f"Of {mixed.paths} mixed paths, {mixed.live:.0%} were right. The simulator counts "
            f"{mixed.simulated:.0%}, and its time for them is off by {mixed.seconds_error:+.0%}."
        )
    show(f"The plot and the telemetry are in {result.files}")
