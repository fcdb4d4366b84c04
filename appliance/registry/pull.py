"""Saving an lm-eval task as a public bundle."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from appliance import __version__
from appliance.evalsets import catalog
from appliance.evalsets.harness.order import Order, list_files
from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.registry import registering
from appliance.registry.datasets import list_bundles
from appliance.registry.uploading import upload
from appliance.schema.base import Name, digest
from appliance.schema.documents import validate
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.job import Sha256
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.spec import Spec
from appliance.settings import expanded
from appliance.store import bundle_files, memo_rows
from appliance.store.calls import Call, direct
from appliance.store.store import Store
from appliance.system.files import file_digest
from appliance.system.scratch import scratch


def pull(
    store: Store,
    person: Person,
    task: str,
    *,
    version: str | None = None,
    data_files: Mapping[str, Sequence[str]] | None = None,
    num_fewshot: int | None = None,
    name: str | None = None,
) -> Manifest:
    """The bundle of `task`, made from the hub or from `data_files` (files or folders, by split).

    The split "test" stands for whichever the task evaluates. A repeated call returns the stored bundle, and
    needs neither lm-eval nor the hub.
    """
    if store.objects.folder != store.root:
        call = direct(store, person)
        return pull_through(
            call, task, version=version, data_files=data_files, num_fewshot=num_fewshot, name=name
        )
    with audit.refusals(store, person):
        registering.check_may_import(person, "pull a public benchmark")
        order = _order(task, version, data_files, num_fewshot, name)
        fingerprint = _fingerprint(order)
        if held := pulled_before(store, person, order.name, fingerprint):
            return held
        if order.files:
            # Nothing shows that a local file is the public benchmark, so this is an import as public.
            require_role(person, "data_steward", "save local files as a public benchmark")

        def record(built: Manifest) -> None:
            source = "files" if order.files else "hub"
            facts = built.model_dump(include={"rows", "content_digest"})
            audit.record(store, person, "evalset.pull", sets=[built.ref], task=task, source=source, **facts)

        with scratch() as folder:
            built = _build_apart(root := folder / "catalog", order)
            known = catalog.exists(store.bundles, built.name, built.version)
            manifest = catalog.adopt(store.bundles, root / built.ref, record)
    if known:
        record(manifest)
    registering.note_pull(store, fingerprint, manifest)
    return manifest


def pull_through(
    call: Call,
    task: str,
    *,
    version: str | None = None,
    data_files: Mapping[str, Sequence[str]] | None = None,
    num_fewshot: int | None = None,
    name: str | None = None,
) -> Manifest:
    """As `pull`, for a store whose items lie elsewhere. lm-eval runs on this host."""
    order = _order(task, version, data_files, num_fewshot, name)
    fingerprint = _fingerprint(order)
    if held := call(pulled_before, name=order.name, fingerprint=fingerprint):
        return held
    key = call(pull_key, name=order.name)
    return upload(call, order.name, key, lambda root: _build_apart(root, order), fingerprint).manifest


def pull_missing(call: Call, pull: Callable[..., Manifest], spec: Spec, folder: Path) -> dict[str, str]:
    """Pull the public tasks of a spec that the store lacks or that the spec reshapes.

    The result gives their versions by benchmark, for `Submission.pulled`. Relative paths start at `folder`.
    """
    public = [benchmark for benchmark in spec.benchmarks if benchmark.source == "public"]
    held = {(entry.name, entry.version) for entry in call(list_bundles, kind="evalset")} if public else set()
    pulled = {}
    for each in public:
        there = any(name == each.id and each.dataset_version in (None, version) for name, version in held)
        if each.reshaped or not there:
            files = {
                split: [beside(folder, path) for path in paths]
                for split, paths in (each.data_files or {}).items()
            }
            pulled[each.id] = pull(
                each.id, version=each.dataset_version, data_files=files, num_fewshot=each.num_fewshot
            ).version
    return pulled


def beside(folder: Path, path: str) -> str:
    """A relative path starts at the spec's folder, or failing that at the working one."""
    given = expanded(path)
    return str(folder / given if (folder / given).exists() else given)


def pulled_before(store: Store, person: Person, name: Name, fingerprint: Sha256) -> Manifest | None:
    """The intact bundle that a pull with this fingerprint made, if there is one."""
    with audit.refusals(store, person):
        registering.check_may_import(person, "pull a public benchmark")
        registering.check_pull_name(store, name)
        version = memo_rows.recall(store, registering.PULLED + fingerprint)
        if version is None or not catalog.exists(store.bundles, name, version):
            return None
        manifest = catalog.find(store.bundles, name, version)
    try:
        bundle_files.verify(store, manifest)
    except catalog.Damaged:
        return None
    return manifest


def pull_key(store: Store, person: Person, name: Name) -> str:
    """The key for a pull on a client. Nothing shows what a client uploads, so it takes a data steward."""
    with audit.refusals(store, person, [name]):
        require_role(person, "data_steward", "upload a public benchmark")
    return registering.set_key(store, person, name)


def _order(
    task: str,
    version: str | None,
    data_files: Mapping[str, Sequence[str]] | None,
    num_fewshot: int | None,
    name: str | None,
) -> Order:
    options = {"task": task, "name": name or task, "version": version, "num_fewshot": num_fewshot}
    return validate(Order, options | {"files": list_files(data_files or {})}, "The pull")


def _fingerprint(order: Order) -> str:
    contents = []
    for file in order.files:
        try:
            contents.append(file_digest(file.path))
        except OSError as error:
            raise BadInput(f"Cannot read {file.path}: {error.strerror}. Check the path.") from None
    return digest([order, contents, __version__, importlib.metadata.version("lm_eval")])


def _build_apart(root: Path, order: Order) -> Manifest:
    """Write the bundle in a child process, which takes lm-eval's memory and output with it."""
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    offline = {"HF_HUB_OFFLINE": "1"} if order.files else {}
    # In an empty folder, `datasets` cannot mistake one of the user's folders for the hub's data set.
    with tempfile.TemporaryDirectory(prefix="appliance-pull-") as empty:
        child = subprocess.run(
            [sys.executable, "-m", "appliance.evalsets.harness", root.absolute()],
            input=order.model_dump_json().encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=empty,
            env=os.environ | quiet | offline | {"TMPDIR": empty},
        )
    if child.returncode:
        raise ApplianceError(
            f"lm-eval stopped with status {child.returncode} while it built {order.task}. "
            "Check the free memory and disk space, and pull again."
        )
    match json.loads(child.stdout):
        case {"version": version}:
            return catalog.find(root, order.name, version)
        case {"rule": rule, "message": message}:
            raise Refused(rule, message)
        case outcome:
            raise BadInput(outcome["message"])
