"""
title: MAS appliance
description: Compare models, start an eval tree, approve a patch, replicate a run and get its report.
version: 1.1.0
required_open_webui_version: 0.12.4
license: Apache-2.0
"""

# Open WebUI takes a function as one file, and runs it in its own Python. So this imports nothing of ours.
#
# A message only chooses a command. Every change is made from the answer to a form, which comes from the
# browser of the person who is signed in, so no model, task or pasted text can make one.

import asyncio
import base64
import html
import io
import json
import os
import re
import ssl
import zipfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field

Json = dict[str, Any]
Event = Callable[[Json], Awaitable[Any]]
Reply = AsyncIterator[str]

POLL_SECONDS = 2.0
FORM_SECONDS = 240
"""The longest that Open WebUI keeps a form open."""
LARGEST_DOWNLOAD = 32 * 1024 * 1024

HELP = """\
| Type | To |
| --- | --- |
| `compare models` | run models on the same items, and see them in one table |
| `new eval tree` | choose models, benchmarks, a budget and workers, and see a time estimate |
| `approve patch` | read what waits for approval: its diff, the scan's findings and the data |
| `run replication` | repeat a run with fixed seeds |
| `generate report` | see a run's report and plots, and download it with the evidence pack |
| `workers` | see and set the worker count |
| `runs`, `watch RUN`, `start RUN`, `cancel RUN` | list, follow, start and stop runs |
| `run` | start a spec of your own, with a patch if you have one |
"""
ACTIONS = (
    "Compare Models",
    "New Eval Tree",
    "Approve Patch",
    "Run Replication",
    "Generate Report",
    "Workers",
)
COMMANDS = {
    "compare": "compare models|compare",
    "new": "new eval tree|new",
    "review": "approve patch|approvals|review",
    "replicate": "run replication|replicate",
    "report": "generate report|report",
    "submit": "run",
    **{name: name for name in ("approve", "reject", "download", "evidence", "workers")},
    **{name: name for name in ("runs", "watch", "start", "cancel")},
}
GOALS = {
    "Quality alone": {"quality": 1},
    "Quality, then fewer tokens": {"quality": 1, "cost": -0.3},
    "Quality, then speed": {"quality": 1, "latency": -0.3},
    "Quality, also on perturbed inputs": {"quality": 1, "robustness": 0.6},
}


class Stop(Exception):
    """Ends a command, with what the person is told."""


class Pipe:
    class Valves(BaseModel):
        # Factories, so that the key is in no description of these settings.
        url: str = Field(
            default_factory=lambda: os.environ.get("APPLIANCE_URL", "http://127.0.0.1:8470"),
            description="The appliance's server.",
        )
        key: str = Field(
            default_factory=lambda: os.environ.get("APPLIANCE_CHAT_KEY", ""),
            description="The server's APPLIANCE_CHAT_KEY.",
            json_schema_extra={"input": {"type": "password"}},
        )
        ca_file: str = Field(
            default_factory=lambda: os.environ.get("APPLIANCE_CA_FILE", ""),
            description="The PEM file of the authority that vouches for the server, if it is a private one.",
        )

    def __init__(self) -> None:
        self.valves = self.Valves()

    async def pipe(
        self,
        body: Json,
        __user__: Json,
        __event_emitter__: Event | None = None,
        __event_call__: Event | None = None,
        __task__: str | None = None,
    ) -> Reply:
        # Open WebUI also asks for titles and tags, in a prompt that quotes the chat.
        if __task__:
            yield "{}"
            return
        try:
            async with self._client(__user__.get("email") or "") as http:
                chat = Chat(http, __event_emitter__, __event_call__)
                async for text in chat.answer(_last_message(body)):
                    yield f"{text}\n\n"
        except Stop as stop:
            yield plain(str(stop))

    def _client(self, email: str) -> httpx.AsyncClient:
        url, key = self.valves.url.strip().rstrip("/"), self.valves.key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise Stop("This function has no key. Have an admin put APPLIANCE_CHAT_KEY into its valves.")
        try:
            return httpx.AsyncClient(
                base_url=f"{url}/api/v1",
                headers={"Authorization": f"Bearer {key}", "X-Appliance-Email": quote(email)},
                verify=url.startswith("https:")
                and ssl.create_default_context(cafile=self.valves.ca_file or None),
                trust_env=False,
                timeout=300,
            )
        except (OSError, httpx.InvalidURL):
            raise Stop("This function's url or ca_file is wrong. Have an admin check its valves.") from None


class Chat:
    """One message's command."""

    def __init__(self, http: httpx.AsyncClient, emitter: Event | None, caller: Event | None) -> None:
        self._http, self._emitter, self._caller = http, emitter, caller
        self._me: Json = {}

    async def answer(self, message: str) -> Reply:
        self._me = await self._ask("GET", "/me")
        for name, words in COMMANDS.items():
            if found := re.fullmatch(rf"/?(?:{words})(\s+[\w.-]+)?", message.strip(), re.I):
                async for text in getattr(self, name)((found[1] or "").strip()):
                    yield text
                return
        yield f"You act as {code(self._me['name'])} ({', '.join(sorted(self._me['roles']))}).\n\n{HELP}"
        await self._offer(*ACTIONS)

    async def compare(self, name: str) -> Reply:
        fields, _ = await self._models_and_sets()
        fields["rivals"] |= {"minItems": 1}
        fields["judge"] = fields["model"] | {"title": "Judge", "description": "Only for free text."}
        del fields["judge"]["default"]
        fields["name"] = {"type": "string", "title": "Run name", "default": name}
        given = await self._form("Compare Models", "", fields, ("model", "rivals", "benchmarks"))
        async for text in self._begin({"spec": json.dumps(_comparison(given), indent=2)}):
            yield text

    async def _models_and_sets(self) -> tuple[Json, set[str]]:
        """The fields that every run's form has, and the embedding models."""
        self._needs("operator", "start a run")
        endpoints = await self._ask("GET", "/endpoints")
        held = {
            f"ollama://{model['name']}@{one['named']}": model
            for one in endpoints
            for model in one["models"]
            if not model["remote"]
        }
        embedders = {
            one["name"] for one in held.values() if "bert" in one["family"] or "embed" in one["name"]
        }
        models = {uri: one["name"] for uri, one in sorted(held.items()) if one["name"] not in embedders}
        evalsets = await self._bundles("evalset")
        if not models:
            problems = " ".join(one["problem"] or "" for one in endpoints)
            raise Stop(f"No endpoint offers a model. {problems.strip() or 'Have an admin add one.'}")
        if not evalsets:
            raise Stop("There is no eval set yet. Upload one in the console.")

        return {
            "model": choice("Baseline", models) | {"default": next(iter(models))},
            "rivals": choices("Rival models", models),
            "benchmarks": choices("Benchmarks", _described(evalsets)) | {"minItems": 1},
        }, embedders

    async def new(self, name: str) -> Reply:
        fields, embedders = await self._models_and_sets()
        headcount, corpora = await self._ask("GET", "/workers/headcount"), await self._bundles("corpus")
        fields["goal"] = choice("What counts", {goal: goal for goal in GOALS}) | {
            "default": next(iter(GOALS))
        }
        if corpora and embedders:
            fields["corpus"] = choice("Corpus to retrieve from", _described(corpora))
            fields["embedder"] = choice("Embedding model", {one: one for one in sorted(embedders)})
        fields |= {
            "requests": number("Most requests", 1) | {"description": "Empty lets the search choose."},
            "minutes": number("Most minutes", 1),
            "workers": _worker_field(headcount, least=1),
            "name": {"type": "string", "title": "Run name", "default": name},
        }
        given = await self._form("New Eval Tree", "", fields, ("model", "benchmarks", "goal", "workers"))
        async for text in self._begin({"spec": json.dumps(_spec(given), indent=2)}, given["workers"]):
            yield text

    async def submit(self, _: str) -> Reply:
        self._needs("operator", "start a run")
        spec = await self._pasted("Run spec", "Paste a run_spec.yaml.")
        patch = await self._pasted("Patch", "Paste a diff of the experiment template, or leave this empty.")
        ended = patch.removesuffix("\n") + "\n" if patch.strip() else None
        async for text in self._begin({"spec": spec, "patch": ended}):
            yield text

    async def _begin(self, submission: Json, workers: int | None = None) -> Reply:
        estimate = await self._ask("POST", "/estimates", submission=submission)
        preview = estimate["preview"]
        lines = [estimate["text"], *preview["notices"]]
        lines += [f"It needs approval, because {reason}." for reason in preview["needs_approval"]]
        scale = {"type": "boolean", "title": f"Also scale the cluster to {workers} workers", "default": False}
        given = await self._form("Start this run?", "\n\n".join(lines), {"scale": scale} if workers else {})
        yield plain(estimate["text"])
        if given.get("scale") is True:
            await self._ask("PUT", "/workers/headcount", count=workers)
            yield f"The desired worker count is now {workers}."
        async for text in self._follow(await self._ask("POST", "/runs", submission=submission)):
            yield text

    async def review(self, wanted: str) -> Reply:
        asked = await self._request(wanted)
        yield await self._shown(asked)
        if asked["status"] == "pending" and "approver" in self._me["roles"]:
            verbs = ("reject",) if asked["submitter"] == self._me["name"] else ("approve", "reject")
            yield await self._offer(*(f"{verb} {asked['id']}" for verb in verbs))

    def approve(self, wanted: str) -> Reply:
        return self._decide("approve", wanted)

    def reject(self, wanted: str) -> Reply:
        return self._decide("reject", wanted)

    async def _decide(self, verb: str, wanted: str) -> Reply:
        self._needs("approver", f"{verb} a run")
        asked = await self._request(wanted)
        yield await self._shown(asked)
        if verb == "approve" and asked["submitter"] == self._me["name"]:
            raise Stop("You submitted this run, so another approver must approve it.")
        if asked["status"] != "pending" and (verb, asked["status"]) != ("reject", "approved"):
            raise Stop(f"It is {asked['status']} already.")
        fields: Json = {"reason": {"type": "string", "title": "Reason", "minLength": 1}}
        if verb == "approve":
            fields["once"] = {
                "type": "boolean",
                "title": "This run alone, and no replication",
                "default": False,
            }
        what = f"{asked['run_id']}, from {asked['submitter']}, on {', '.join(asked['subject']['bundles'])}."
        if asked["patch"]:
            what += f" It has a patch. Findings of the scan: {len(asked['findings'])}."
        given = await self._form(f"{verb.title()} this run?", what, fields, ("reason",))
        await self._ask("POST", f"/approvals/{asked['id']}/{verb}", **given)
        if verb == "reject":
            yield f"**Rejected.** {code(asked['run_id'])} is cancelled."
        elif asked["run_id"].startswith("route:"):
            yield "**Approved.** Its submitter can now give the same `appliance route` command again."
        else:
            yield f"**Approved.** An operator can now type {code('start ' + asked['run_id'])}."

    async def _request(self, wanted: str) -> Json:
        if not wanted:
            pending = [one for one in await self._ask("GET", "/approvals") if one["status"] == "pending"]
            options = {one["id"]: f"{one['run_id']}, from {one['submitter']}" for one in pending}
            wanted = await self._pick("Request", options, "Nothing waits for approval.")
        return dict(await self._ask("GET", f"/approvals/{segment(wanted)}"))

    async def _shown(self, asked: Json) -> str:
        await self._embed(
            _approval_page(asked, await self._bundles("evalset") | await self._bundles("corpus"))
        )
        reasons = plain("; ".join(asked["needed_because"]))
        text = f"{code(asked['submitter'])} asks to run {code(asked['run_id'])}. Why it asks: {reasons}."
        if asked["decided_by"]:
            text += f" It is {asked['status']}, by {code(asked['decided_by'])}: {code(asked['reason'])}"
        return text

    async def replicate(self, wanted: str) -> Reply:
        self._needs("operator", "replicate a run")
        run_id = await self._completed(wanted)
        about = f"This measures the baseline and the winner of {run_id} again, with its seeds and no cache."
        fields = {"repeats": number("Repeats", 1, 20) | {"default": 3}}
        given = await self._form("Run Replication", about, fields, ("repeats",))
        async for text in self._follow(await self._ask("POST", f"{run_path(run_id)}/replications", **given)):
            yield text

    async def report(self, wanted: str) -> Reply:
        made = await self._ask("POST", f"{run_path(await self._completed(wanted))}/report")
        await self._embed(made["html"])
        yield f"**{plain(made['headline'])}**"
        yield await self._offer(f"download {made['run_id']}", f"evidence {made['run_id']}")

    async def download(self, wanted: str) -> Reply:
        made = await self._ask("POST", f"{run_path(await self._completed(wanted))}/report")
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("report.md", made["markdown"])
            archive.writestr("report.html", made["html"])
            for name, png in made["plots"].items():
                archive.writestr(f"plots/{name}.png", base64.b64decode(png))
        yield await self._save(f"report-{made['run_id']}.zip", packed.getvalue())

    async def evidence(self, wanted: str) -> Reply:
        run_id = await self._completed(wanted)
        pack = await self._send("POST", f"{run_path(run_id)}/evidence")
        yield await self._save(f"evidence-{run_id}.zip", pack.content)

    async def workers(self, count: str) -> Reply:
        headcount = await self._ask("GET", "/workers/headcount")
        desired = "not set" if headcount["desired"] is None else headcount["desired"]
        yield f"The desired worker count is {desired}. {_capacity(headcount)}"
        if error := (headcount["last_sync"] or {}).get("error"):
            yield f"The last sync failed: {plain(error)}"
        if "operator" in self._me["roles"]:
            field = _worker_field(headcount, least=0) | (
                {"default": int(count)} if re.fullmatch("[0-9]{1,4}", count) else {}
            )
            given = await self._form("Set the worker count", "", {"count": field}, ("count",))
            now = await self._ask("PUT", "/workers/headcount", **given)
            yield f"**It is now {now['desired']}.** The admin host's next sync acts on it."

    async def runs(self, _: str) -> Reply:
        rows = [
            f"| {code(run['run_id'])} | {run['status'].replace('_', ' ')} | {run['verdict'] or ''} "
            f"| {code(run['submitter'])} |"
            for run in await self._ask("GET", "/runs", limit=20)
        ]
        titles = "| Run | Status | Verdict | From |\n| --- | --- | --- | --- |"
        yield "\n".join([titles, *rows]) if rows else "There is no run yet. Type `compare models`."

    async def watch(self, wanted: str) -> Reply:
        run_id = await self._run(wanted, ("running",), "No run is under way.")
        async for text in self._follow(await self._ask("GET", run_path(run_id))):
            yield text

    async def start(self, wanted: str) -> Reply:
        self._needs("operator", "start a run")
        run_id = await self._run(wanted, ("awaiting_approval", "cancelled", "failed"), "No run waits.")
        await self._form("Start this run?", run_id, {})
        async for text in self._follow(await self._ask("POST", f"{run_path(run_id)}/resume")):
            yield text

    async def cancel(self, wanted: str) -> Reply:
        self._needs("operator", "cancel a run")
        run_id = await self._run(wanted, ("running", "awaiting_approval"), "No run is under way.")
        await self._form(
            "Cancel this run?", f"What {run_id} has measured is kept, and it can be started again.", {}
        )
        async for text in self._follow(await self._ask("POST", f"{run_path(run_id)}/cancel")):
            yield text

    async def _follow(self, run: Json) -> Reply:
        run_id, told = run["run_id"], None
        if run["status"] == "running":
            yield f"{code(run_id)} is under way, and goes on if you leave this chat."
        try:
            while run["status"] == "running":
                progress = run["progress"]
                share = min(100, 100 * progress["done"] // max(progress["planned"], 1))
                # The chat keeps every status, so one is sent for each twentieth and not for each look.
                if told != (told := (progress["stage"], share // 5)):
                    left = progress["seconds_left"]
                    rest = f", about {left / 60:.0f} min left" if left and left >= 60 else ""
                    await self._emit("status", description=f"{progress['stage']}: {share}%{rest}", done=False)
                await asyncio.sleep(POLL_SECONDS)
                run = await self._ask("GET", run_path(run_id))
        finally:
            if told:
                await self._emit(
                    "status", description=f"{run_id}: {run['status'].replace('_', ' ')}", done=True
                )
        if run["status"] == "completed":
            # Open WebUI would take `\[` for a formula.
            brief = (await self._ask("GET", f"{run_path(run_id)}/brief"))["markdown"]
            yield brief.replace("\\[", "[").strip()
            original = run["replicates"] or run_id
            yield await self._offer(f"report {original}", f"replicate {original}")
        elif run["status"] == "awaiting_approval":
            yield f"**{code(run_id)} waits for approval.** Then type {code('start ' + run_id)}."
            await self._offer(f"review {run['approval_id']}", f"start {run_id}")
        else:
            yield f"**{code(run_id)} is {run['status']}.** {plain(run['error'] or '')}"

    async def _completed(self, wanted: str) -> str:
        return await self._run(wanted, ("completed",), "No run is completed yet.")

    async def _run(self, wanted: str, statuses: tuple[str, ...], none: str) -> str:
        if wanted:
            return str((await self._ask("GET", run_path(wanted)))["run_id"])
        runs = [run for run in await self._ask("GET", "/runs", limit=200) if run["status"] in statuses]
        return await self._pick(
            "Run", {run["run_id"]: f"{run['run_id']}, from {run['submitter']}" for run in runs}, none
        )

    async def _pick(self, title: str, options: dict[str, str], none: str) -> str:
        if not options:
            raise Stop(none)
        if len(options) == 1:
            return next(iter(options))
        field = choice(title, options) | {"default": next(iter(options))}
        return str((await self._form(f"Choose a {title.lower()}", "", {"one": field}, ("one",)))["one"])

    async def _bundles(self, kind: str) -> Json:
        """The manifests of those that can be used, by name and version."""
        ready = (one for one in await self._ask("GET", "/bundles", kind=kind) if one["status"] == "ready")
        return {f"{one['name']}/{one['version']}": one["manifest"] for one in ready}

    def _needs(self, role: str, doing: str) -> None:
        """The server checks it too. This spares a form that could only be refused."""
        if role not in self._me["roles"]:
            raise Stop(f"It takes the role {role} to {doing}, and {self._me['name']} lacks it. Ask an admin.")

    async def _form(self, title: str, text: str, fields: Json, required: Iterable[str] = ()) -> Json:
        """What the person has submitted. Whatever else comes back, a timeout included, ends the command."""
        schema = {"type": "object", "properties": fields, "required": list(required)}
        form = {"server_name": title, "message": text, "requestedSchema": schema}
        answer = await self._call("request:elicitation", **form, timeout_ms=FORM_SECONDS * 1000)
        if not isinstance(answer, dict) or answer.get("action") != "accept":
            closed = isinstance(answer, dict) and answer.get("action") in ("cancel", "decline")
            raise Stop(f"The form {'was closed' if closed else 'got no answer'}, so nothing was changed.")
        given = {
            name: value
            for name, value in (answer.get("content") or {}).items()
            if name in fields and value not in (None, []) and str(value).strip()
        }
        if missing := [fields[name]["title"] for name in schema["required"] if name not in given]:
            raise Stop(f"The form lacks: {', '.join(missing)}. Nothing was changed.")
        return given

    async def _pasted(self, title: str, text: str) -> str:
        """From a plain text box. The chat's own editor drops blank lines, and so damages a diff."""
        answer = await self._call("input", title=title, message=text, placeholder=title)
        if not isinstance(answer, str):
            raise Stop("The form was closed or got no answer, so nothing was changed.")
        return answer

    async def _save(self, name: str, content: bytes) -> str:
        """The file goes to the browser's downloads, and the chat keeps none of it."""
        if len(content) > LARGEST_DOWNLOAD:
            raise Stop(f"{name} is larger than {LARGEST_DOWNLOAD >> 20} MiB. Download it in the console.")
        script = f"""
            const text = atob("{base64.b64encode(content).decode()}");
            const bytes = Uint8Array.from(text, (c) => c.charCodeAt(0));
            const href = URL.createObjectURL(new Blob([bytes], {{type: "application/zip"}}));
            Object.assign(document.createElement("a"), {{href, download: {json.dumps(name)}}}).click();
            return true;"""
        if await self._call("execute", code=script) is not True:
            raise Stop("The browser did not take the file. Keep this chat open, and try again.")
        return f"{code(name)} is in your downloads."

    async def _call(self, kind: str, **data: Any) -> Any:
        if not self._caller:
            raise Stop("This needs a person at Open WebUI's page, so nothing was changed.")
        try:
            return await asyncio.wait_for(self._caller({"type": kind, "data": data}), FORM_SECONDS + 5)
        except TimeoutError:
            return None

    async def _embed(self, page: str) -> None:
        """In a sandboxed frame. As Markdown, a patch could hide a line: Open WebUI folds `<think>` away."""
        page = re.sub(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page, count=1)
        await self._emit("embeds", embeds=[page.replace("<head>", f"<head>{_FRAME}", 1)], replace=True)

    async def _offer(self, *commands: str) -> str:
        await self._emit("chat:message:follow_ups", follow_ups=list(commands))
        return f"Next: {' or '.join(map(code, commands))}."

    async def _emit(self, kind: str, **data: Any) -> None:
        if self._emitter:
            await self._emitter({"type": kind, "data": data})

    async def _ask(self, method: str, path: str, /, **arguments: Any) -> Any:
        return (await self._send(method, path, **arguments)).json()

    async def _send(self, method: str, path: str, /, **arguments: Any) -> httpx.Response:
        query, body = (arguments, None) if method == "GET" else (None, arguments or None)
        try:
            reply = await self._http.request(method, path, params=query, json=body)
            if reply.is_success and (path.endswith("/evidence") or reply.json() is not None):
                return reply
            raise Stop(reply.json()["message"])
        except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
            raise Stop(
                f"The appliance does not answer at {self._http.base_url} ({type(error).__name__}). "
                "Runs go on. Try again, or have an admin check the server and this function's valves."
            ) from None


def _last_message(body: Json) -> str:
    last = (body.get("messages") or [{}])[-1]
    content = last.get("content") or "" if last.get("role") == "user" else ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def _comparison(given: Json) -> Json:
    refs = (ref.partition("/") for ref in given["benchmarks"])
    return _set(
        run_id=given.get("name", "").strip(),
        mode="compare",
        model=given["model"],
        models=[rival for rival in given.get("rivals", ()) if rival != given["model"]],
        judge=given.get("judge"),
        benchmarks=[{"id": name, "dataset_version": version} for name, _, version in refs],
    )


def _spec(given: Json) -> Json:
    search: Json = {"scorer": {"weights": GOALS.get(given["goal"], GOALS["Quality alone"])}}
    if "corpus" in given:
        corpus, _, version = given["corpus"].partition("/")
        search["retrieval"] = _set(corpus=corpus, version=version, embedding_model=given.get("embedder"))
    return _comparison(given) | _set(
        mode="v2",
        search=search,
        resources=_set(
            max_requests=given.get("requests"),
            time_budget_minutes=given.get("minutes"),
            max_parallel_workers=given["workers"],
        ),
    )


def _described(manifests: Json) -> dict[str, str]:
    return {
        ref: f"{ref}: {one['data_classification']}, {one['rows']:,} rows" for ref, one in manifests.items()
    }


def _set(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value}


def choice(title: str, options: dict[str, str]) -> Json:
    return {"type": "string", "title": title, "oneOf": [{"const": k, "title": v} for k, v in options.items()]}


def choices(title: str, options: dict[str, str]) -> Json:
    return {"type": "array", "title": title, "items": choice(title, options), "default": []}


def number(title: str, least: int, most: int | None = None) -> Json:
    return {"type": "integer", "title": title, "minimum": least} | ({} if most is None else {"maximum": most})


def _worker_field(headcount: Json, least: int) -> Json:
    most = (headcount["last_sync"] or {}).get("maximum")
    wanted = headcount["default"] if headcount["desired"] is None else headcount["desired"]
    default = max(least, wanted if most is None else min(wanted, most))
    return number("Workers", least, most) | {"default": default, "description": _capacity(headcount)}


def _capacity(headcount: Json) -> str:
    if not (sync := headcount["last_sync"]):
        return "No admin host has reported its GPUs."
    return f"GPUs available: {sync['gpus']}. Workers now: {sync['actual']}, with room for {sync['maximum']}."


def segment(name: str) -> str:
    """One part of a path, which cannot lead to another route."""
    return quote(name, safe="").replace(".", "%2E")


def run_path(run_id: str) -> str:
    return f"/runs/{segment(run_id)}"


def visible(text: str) -> str:
    """Control and direction characters are spelled out."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def code(text: str) -> str:
    line = " ".join(visible(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"`{line}`" if fence == "`" else f"{fence} {line} {fence}"


def plain(text: str) -> str:
    """Markdown that shows this text and its `commands`. Open WebUI would take `\\[` for a formula."""
    line = " ".join(visible(text).split())
    return re.sub(r"(`[^`]+`)|[\\`*_<>|$~#]|\](?=[(\[:])", lambda found: found[1] or f"\\{found[0]}", line)


# Nothing is loaded, and the one script tells Open WebUI how tall the frame is.
_FRAME = """\
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<script>addEventListener("DOMContentLoaded", () => new ResizeObserver(() => parent.postMessage(
 {type: "iframe:height", height: document.documentElement.offsetHeight}, "*",
)).observe(document.body))</script>"""

_STYLE = """\
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif; background: Canvas }
body { overflow-wrap: anywhere; margin: 0; padding: 0 12px 12px }
h2 { font-size: 1em; margin: 0; padding: 14px 0 4px } p { margin: 2px 0 }
table { border-collapse: collapse; width: 100% }
th { text-align: left; font-weight: 500; opacity: .7 }
pre, .diff { font: 12.5px/1.6 ui-monospace, monospace; white-space: pre-wrap; margin: 0 }
.diff { border: 1px solid #8884 } .diff td { padding: 0 8px; vertical-align: top }
.diff td:first-child { width: 1%; white-space: nowrap; text-align: right; opacity: .6 }
.added { background: #2da44e30 } .removed { background: #e5534b30 } .head { background: #8882 }
.finding { background: #d4a72c50; font-family: system-ui, sans-serif }"""


def _approval_page(asked: Json, manifests: Json) -> str:
    parts, subject = [], asked["subject"]
    if asked["patch"]:
        found = [
            f"{one['file']}{':' + str(one['line']) if one['line'] else ''}: {one['message']}"
            for one in asked["findings"]
        ]
        parts += [_tag("h2", "Policy scan"), *(_tag("p", line) for line in found or ["No findings."])]
        parts += [
            _tag("p", "The scan is advice, and can be evaded. The code runs in a sandbox with no network.")
        ]
        parts += [_tag("h2", "The patch"), '<table class="diff">', *_diff_rows(asked), "</table>"]
    columns = ("data_classification", "pii", "purpose", "rows")
    parts += [_tag("h2", "The data asked for"), "<table>"]
    parts += [_row("th", "", "Set", "Classification", "Personal data", "Purpose", "Rows")]
    for ref in subject["bundles"]:
        cells = [manifests[ref][key] for key in columns] if ref in manifests else ["no longer available"]
        parts += [_row("td", "", ref, *(str(cell).replace("_", " ") for cell in cells))]
    parts += ["</table>", _tag("p", f"It goes to {', '.join(subject['endpoints'])}.")]
    parts += [_tag("p", f"Model {uri} ({digest[:12]})") for uri, digest in subject["models"].items()]
    parts += [_tag("h2", "The spec"), _tag("pre", asked["spec"].replace("\r\n", "\n"))]
    return f"<!DOCTYPE html><html><head><style>{_STYLE}</style></head><body>{''.join(parts)}</body></html>"


def _diff_rows(asked: Json) -> Iterator[str]:
    """Every line of the patch, with its number in the patched file, and the scan's findings below theirs."""
    line, left = 0, 0
    for at, text in enumerate(asked["patch"].replace("\r\n", "\n").removesuffix("\n").split("\n"), 1):
        if left and text[:1] in ("+", " ", ""):
            line, left = line + 1, left - 1
            yield _row("td", "added" if text[:1] == "+" else "", str(line), text)
        else:
            if hunk := re.match(r"@@ -\S+ \+(\d{1,9})(?:,(\d{1,9}))? @@", text):
                line, left = int(hunk[1]) - 1, int(hunk[2] or 1)
            removed = text.startswith("-") and (left or not text.startswith("--- "))
            yield _row("td", "removed" if removed else "head", "", text)
        for one in (one for one in asked["findings"] if one.get("patch_line") == at):
            yield _row("td", "finding", "", f"▲ {one['message']}")


def _row(tag: str, kind: str, *cells: str) -> str:
    return f'<tr class="{kind}">{"".join(_tag(tag, cell) for cell in cells)}</tr>'


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(visible(text))}</{name}>"
