"""The site policy's and the manifests' say on every use of data. A refusal names its rule and the way out."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from appliance.governance.policy_file import site_policy
from appliance.schema.errors import Refused
from appliance.schema.manifest import Manifest, Purpose, Role
from appliance.schema.person import Person
from appliance.schema.policy import SitePolicy
from appliance.schema.spec import Spec

__all__ = ["approval_reasons", "check_reader", "check_run", "check_use", "require_role", "site_policy"]

Use = Literal["evaluation", "retrieval", "training"]

_USES: dict[Purpose, tuple[Use, ...]] = {
    "evaluation_only": ("evaluation",),
    "retrieval": ("evaluation", "retrieval"),
    "training": ("evaluation", "retrieval", "training"),
}
_BY_ADMIN = "with `appliance policy set FILE`"


def require_role(person: Person, role: Role, doing: str) -> None:
    """Every human role includes viewer, and no role includes any other. `doing` reads "rotate the key"."""
    if role in person.roles or (role == "viewer" and person.roles - {"eval_worker"}):
        return
    if person.remote:
        raise Refused(
            "roles",
            f"{person.name} needs the role {role} to {doing}, and this token does not hold it. "
            "An admin can give it with `appliance users roles`.",
        )
    raise Refused(
        "people",
        f"{person.name} needs the role {role} to {doing}. An admin can add it under people {_BY_ADMIN}.",
    )


def check_use(policy: SitePolicy, manifest: Manifest, use: Use, now: datetime) -> None:
    """Refuse unless a worker may read this bundle now, for this use. Examples count as retrieval."""
    _check_retention(policy, manifest, now)
    if use not in _USES[manifest.purpose]:
        what = "a corpus or examples" if use == "retrieval" else "training data"
        raise Refused(
            "purpose",
            f"{manifest.ref} has the purpose {manifest.purpose}, so it cannot serve as {what}. "
            f"Use other data, or have a data steward import it with --purpose {use}.",
        )
    if "eval_worker" not in manifest.allowed_roles:
        raise Refused(
            "allowed_roles",
            f"{manifest.ref} does not list eval_worker, so no worker may read it. "
            "A data steward can import a new version with eval_worker among --allowed-roles.",
        )
    _check_site_access(policy, manifest)


def check_run(
    policy: SitePolicy,
    spec: Spec,
    manifests: Mapping[str, Manifest],
    corpora: Sequence[Manifest],
    endpoints: Sequence[str],
    now: datetime,
) -> None:
    """Refuse unless the run may go ahead, approval aside.

    `manifests` is keyed by benchmark id. `endpoints` are all that the run may call, the judge's included.
    """
    for manifest in manifests.values():
        check_use(policy, manifest, "evaluation", now)
    for corpus in corpora:
        check_use(policy, corpus, "retrieval", now)
    for benchmark in spec.benchmarks:
        if benchmark.store_raw_outputs and benchmark.id in manifests:
            _check_raw_outputs(manifests[benchmark.id], corpora)
    private = next((bundle for bundle in (*manifests.values(), *corpora) if not bundle.public), None)
    if private is None:
        return
    if not spec.policy.allow_internal_data_access:
        raise Refused(
            "allow_internal_data_access",
            f"{private.ref} is {private.data_classification}, and the spec allows public data only. "
            "Take it out of the spec, or set policy.allow_internal_data_access: true there.",
        )
    for endpoint in endpoints:
        check_endpoint(policy, endpoint, f"{private.ref} is {private.data_classification}")


def check_endpoint(policy: SitePolicy, endpoint: str, because: str) -> None:
    if not policy.allows_endpoint(endpoint):
        raise Refused(
            "allowed_endpoints",
            f"{because}, and the site policy does not list {endpoint}. "
            f"Use one that it lists ({', '.join(policy.allowed_endpoints) or 'none'}), "
            f"or have an admin add it to allowed_endpoints {_BY_ADMIN}.",
        )


def approval_reasons(
    policy: SitePolicy, spec: Spec, manifests: Sequence[Manifest], patched: bool
) -> tuple[str, ...]:
    """Why a run must wait for approval, one phrase each. `manifests` includes the corpora."""
    reasons = []
    for manifest in manifests:
        subject = f"{manifest.ref} is {manifest.data_classification}"
        if manifest.requires_approval:
            reasons.append(f"{subject} and was imported as needing approval")
        elif manifest.data_classification in policy.require_approval_for:
            reasons.append(f"{subject} and the site asks for approval of such data")
    if patched and (
        policy.require_human_approval_for_patches or spec.policy.require_human_approval_for_patches
    ):
        reasons.append("the run carries a patch and a person must read it first")
    return tuple(dict.fromkeys(reasons))


def check_reader(policy: SitePolicy, person: Person, manifest: Manifest, doing: str, now: datetime) -> None:
    """Refuse unless this person may see the bundle's items or snippets. `doing` reads "read snippets"."""
    _check_retention(policy, manifest, now)
    _check_site_access(policy, manifest)
    if manifest.public:
        require_role(person, "viewer", doing)
        return
    readers = [role for role in manifest.allowed_roles if role != "eval_worker"]
    if person.roles.isdisjoint(readers):
        where = "with `appliance users roles`" if person.remote else f"under people {_BY_ADMIN}"
        way_out = (
            f"That takes the role {' or '.join(readers)}, which an admin can add {where}."
            if readers
            else "It names no human role. A data steward can import a new version with --allowed-roles."
        )
        raise Refused("allowed_roles", f"{manifest.ref} does not let {person.name} {doing}. {way_out}")


def _check_retention(policy: SitePolicy, manifest: Manifest, now: datetime) -> None:
    end = policy.expiry(manifest)
    if end and now >= end:
        raise Refused(
            "retention_days" if end == manifest.expires_at else "max_retention_days",
            f"{manifest.ref} expired on {end:%Y-%m-%d}. "
            "Import a new version, and delete this one's items with `appliance evalset expire`.",
        )


def _check_site_access(policy: SitePolicy, manifest: Manifest) -> None:
    if not manifest.public and not policy.allow_internal_data_access:
        raise Refused(
            "allow_internal_data_access",
            f"{manifest.ref} is {manifest.data_classification}, and the site policy allows public data only. "
            f"An admin can set allow_internal_data_access: true {_BY_ADMIN}.",
        )


def _check_raw_outputs(manifest: Manifest, corpora: Sequence[Manifest]) -> None:
    if not manifest.allowed_outputs.store_raw_model_outputs:
        raise Refused(
            "allowed_outputs",
            f"the spec sets store_raw_outputs for {manifest.ref}, whose manifest has "
            "store_raw_model_outputs: false. Only a public set can allow it. Set store_raw_outputs: false.",
        )
    for corpus in corpora:
        if not corpus.public:
            raise Refused(
                "allowed_outputs",
                f"the spec sets store_raw_outputs for {manifest.ref}, but a reply could quote {corpus.ref}, "
                f"which is {corpus.data_classification}. Set store_raw_outputs: false.",
            )
