"""The tree of commands."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from appliance import features
from appliance.cli import (
    approvals,
    audit,
    cluster,
    corpus,
    doctor,
    evalset,
    export,
    followup,
    gateway,
    judge,
    key,
    login,
    models,
    offline,
    patch,
    policy,
    pull,
    retention,
    run,
    runs,
    scaling,
    serve,
    stack,
    tokens,
    users,
    verify,
    worker,
    workers,
)

_SECTIONS = {
    "Everyday": "demo evalset corpus models compare run runs approvals report replicate verify",
    "Going further": "judge patch route papers tune",
    "Governance": "policy audit key",
    "A server": "serve console login whoami users tokens front-ends",
    "A cluster": "cluster workers doctor stack worker gateway",
}


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in _SECTIONS.items():
            found = [(name, self.commands[name]) for name in names.split() if name in self.commands]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(200)) for name, one in found])


app = typer.Typer(
    cls=_Sectioned,
    help="Evaluate models on Ollama, on data that may not leave the building.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback with local variables would print items.
    pretty_exceptions_enable=False,
)


def _of_features(group: str) -> list[typer.Typer]:
    doors = (door for feature in features.PRESENT.values() for door in feature.commands.items())
    return [import_module(f"appliance.cli.{module}").app for module, joins in doors if joins == group]


def _group(name: str, summary: str, *members: typer.Typer) -> None:
    group = typer.Typer(help=summary, no_args_is_help=True)
    for member in (*members, *_of_features(name)):
        group.add_typer(member)
    app.add_typer(group, name=name)


app.add_typer(run.app)
app.add_typer(followup.app)
app.add_typer(verify.app)
app.add_typer(serve.app)
app.add_typer(login.app)
app.add_typer(gateway.app)
app.add_typer(stack.app)
app.add_typer(worker.app)
app.add_typer(doctor.app)
for _member in _of_features(""):
    app.add_typer(_member)
_group("evalset", "Import, inspect and retire eval sets.", evalset.app, pull.app, retention.app)
_group("corpus", "Import documents or labelled examples for retrieval.", corpus.app)
_group("models", "List Ollama's models, and load new ones.", models.app)
_group("runs", "Follow, resume and export runs.", runs.app, export.app)
_group("approvals", "Decide on runs that need internal data or carry a patch.", approvals.app)
_group("judge", "Check a model that grades free text.", judge.app)
_group("patch", "Write and check patches to the experiment template.", patch.app)
_group("policy", "Show and change the site policy.", policy.app)
_group("key", "The key that signs evidence.", key.app)
_group("audit", "Read and check the audit log.", audit.app)
_group("cluster", "Plan a cluster, and prepare Proxmox for it.", cluster.app, offline.app)
_group("workers", "List, drain, scale and recycle a cluster's workers.", workers.app, scaling.app)
_group("users", "Add a server's users, and give them roles.", users.app)
_group("tokens", "Create and revoke tokens for a server.", tokens.app)
