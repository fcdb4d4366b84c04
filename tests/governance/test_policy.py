import json
from datetime import UTC, datetime, timedelta

import pytest

from appliance.accounts.local_user import local_person
from appliance.governance import policy
from appliance.governance.administration import rotate_key, set_policy
from appliance.schema.documents import parse
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.schema.policy import SitePolicy
from appliance.schema.spec import Spec

NOW = datetime.now(UTC)
SITE = SitePolicy()
LOCAL = ["http://127.0.0.1:11434"]


def spec(raw=False, **tightened):
    return Spec(model="m", benchmarks=[{"id": "b", "store_raw_outputs": raw}], policy=tightened)


def holder(*roles):
    return Person(name="ann", roles=frozenset(roles))


def rule_of(check, *arguments):
    try:
        check(*arguments)
    except Refused as refusal:
        return refusal.rule
    return None


@pytest.mark.parametrize(
    ("endpoint", "allowed"),
    [
        ("http://127.0.0.1:11434", True),
        ("http://127.8.9.1:1", True),
        ("http://LOCALHOST:9", True),
        ("http://[::1]:11434", True),
        ("http://ollama.internal:11434/", True),
        ("http://ollama.internal:11435", False),
        ("http://ollama.internal:114340", False),
        ("http://ollama.internal:11434/elsewhere", False),
        ("http://ollama.internal.example:11434", False),
        ("http://127.0.0.1.example", False),
        ("http://localhost.example", False),
        ("http://localhost@example.invalid", False),
        ("http://example.invalid\\@localhost", False),
        ("http://example.invalid#localhost", False),
        ("http://local\thost", False),
        ("http://2130706433", False),
        ("ftp://localhost", False),
        ("localhost", False),
    ],
)
def test_endpoints_are_matched_on_their_parsed_parts(endpoint, allowed):
    assert SITE.allows_endpoint(endpoint) is allowed


def test_a_site_lists_urls_hosts_and_networks():
    site = SitePolicy(allowed_endpoints=["https://gw", "GPU-1", "10.1.0.0/16"])
    assert all(map(site.allows_endpoint, ["https://gw:443", "http://gpu-1:5", "http://10.1.255.3:1"]))
    assert not any(map(site.allows_endpoint, ["http://gw", "http://gpu-10", "http://10.10.0.1", *LOCAL]))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("allowed_endpoints: ['*.corp']", "no wildcard"),
        ("allowed_endpoints: [10.0.0.5/8]", "allowed_endpoints"),
        ("allowed_endpoints: [10.0.0]", "allowed_endpoints"),
        ("allowed_endpoint: []", 'Did you mean "allowed_endpoints"'),
        ("format: 2", "Upgrade"),
        ("people: {ann: [viewer]}", "no admin"),
        ("people: {ann: [admin, eval_worker]}", "people.ann"),
    ],
)
def test_a_bad_policy_is_refused_by_its_key(text, named):
    with pytest.raises(BadInput, match=named):
        parse(SitePolicy, text.encode(), "policy.yaml")


@pytest.mark.parametrize(
    ("purpose", "uses"),
    [
        ("evaluation_only", ["evaluation"]),
        ("retrieval", ["evaluation", "retrieval"]),
        ("training", ["evaluation", "retrieval", "training"]),
    ],
)
def test_the_purpose_bounds_every_use(bundle, purpose, uses):
    manifest = bundle(purpose=purpose)
    for use in ("evaluation", "retrieval", "training"):
        assert rule_of(policy.check_use, SITE, manifest, use, NOW) == (None if use in uses else "purpose")


def test_no_worker_reads_a_set_that_does_not_name_it(bundle):
    manifest = bundle(allowed_roles=["data_steward"])
    assert rule_of(policy.check_use, SITE, manifest, "evaluation", NOW) == "allowed_roles"


def test_the_earlier_of_the_two_retentions_ends_a_set(bundle):
    manifest, forever = bundle(), bundle("open", data_classification="public", retention_days=None)

    def rule(manifest, cap, **age):
        site, now = SitePolicy(max_retention_days=cap), manifest.created_at + timedelta(**age)
        return rule_of(policy.check_use, site, manifest, "evaluation", now)

    assert rule(manifest, None, days=30, seconds=-1) is None
    assert rule(manifest, 90, days=30) == "retention_days"
    assert rule(manifest, 10, days=10) == "max_retention_days"
    assert rule(bundle("kept", retention_days=None), 10, days=10) == "max_retention_days"
    assert rule(forever, 10, days=999) is None


def test_a_non_public_corpus_binds_a_run_as_a_set_does(bundle):
    public = {"b": bundle(data_classification="public", allowed_outputs={"store_raw_model_outputs": True})}
    corpus, far = bundle("kb", kind="corpus", purpose="retrieval"), [*LOCAL, "http://far.invalid"]
    closed = spec(allow_internal_data_access=False)

    def rule(spec, corpora, endpoints):
        return rule_of(policy.check_run, SITE, spec, public, corpora, endpoints, NOW)

    assert rule(closed, [], far) is None
    assert rule(spec(raw=True), [], far) is None
    assert rule(spec(), [corpus], LOCAL) is None
    assert rule(spec(), [corpus], far) == "allowed_endpoints"
    assert rule(closed, [corpus], LOCAL) == "allow_internal_data_access"
    assert rule(spec(raw=True), [corpus], LOCAL) == "allowed_outputs"
    assert rule(spec(), [bundle("exam")], LOCAL) == "purpose"


def test_a_spec_cannot_loosen_the_site_or_a_manifest(bundle):
    sets, closed = {"b": bundle()}, SitePolicy(allow_internal_data_access=False)
    bold = spec(allow_internal_data_access=True, require_human_approval_for_patches=False)
    assert rule_of(policy.check_run, closed, bold, sets, [], LOCAL, NOW) == "allow_internal_data_access"
    assert rule_of(policy.check_run, SITE, spec(raw=True), sets, [], LOCAL, NOW) == "allowed_outputs"
    assert policy.approval_reasons(SITE, bold, [], patched=True)
    lax = SitePolicy(require_human_approval_for_patches=False)
    assert policy.approval_reasons(lax, spec(), [], patched=True)
    assert not policy.approval_reasons(lax, bold, [], patched=True)


def test_the_manifest_or_the_site_can_ask_for_approval(bundle):
    free, guarded = bundle(), bundle("hr", requires_approval=True)
    (reason,) = policy.approval_reasons(SITE, spec(), [free, guarded], patched=False)
    assert "hr/1" in reason
    strict = SitePolicy(require_approval_for=["confidential"])
    assert "the site asks" in policy.approval_reasons(strict, spec(), [free], patched=False)[0]


def test_only_a_human_role_that_the_manifest_names_reads_items(bundle):
    def rule(person, manifest, now=NOW):
        return rule_of(policy.check_reader, SITE, person, manifest, "read items", now)

    manifest = bundle()
    assert rule(holder("data_steward"), manifest) is None
    assert rule(holder("admin", "operator", "eval_worker"), manifest) == "allowed_roles"
    assert rule(holder("data_steward"), manifest, NOW + timedelta(days=31)) == "retention_days"
    assert rule(holder("viewer"), bundle("open", data_classification="public")) is None


def test_a_role_includes_viewer_and_nothing_else():
    assert rule_of(policy.require_role, holder("admin"), "viewer", "look") is None
    assert rule_of(policy.require_role, holder("admin"), "data_steward", "import") == "people"
    assert rule_of(policy.require_role, holder("eval_worker"), "viewer", "look") == "people"


def test_the_environment_cannot_choose_the_person(store, me, monkeypatch):
    (store.root / "policy.yaml").write_text("people: {ann: [admin]}")
    for variable in ("USER", "LOGNAME"):
        monkeypatch.setenv(variable, "ann")
    assert local_person(store) == Person(name=me.name, roles=frozenset())


def test_each_edit_of_the_file_is_audited_once(store, logged):
    path = store.root / "policy.yaml"
    path.write_text("approval_days: 2\npeople: {ann: [admin]}")
    assert policy.site_policy(store) == policy.site_policy(store)
    path.unlink()
    policy.site_policy(store)
    days = [entry.detail["changes"]["approval_days"] for entry in logged("policy.change")]
    assert days == [{"from": 7, "to": 2}, {"from": 2, "to": 7}]
    assert [entry.detail["after"] for entry in logged("role.change")] == [["admin"], []]


def test_a_damaged_file_never_falls_back_to_the_defaults(store):
    (store.root / "policy.yaml").write_text("")
    with pytest.raises(BadInput, match=r"policy\.yaml"):
        policy.site_policy(store)


def test_only_an_admin_sets_the_policy_or_rotates_the_key(store, logged):
    assert rule_of(set_policy, store, holder("data_steward"), SitePolicy(approval_days=2)) == "people"
    assert rule_of(rotate_key, store, holder("data_steward")) == "people"
    assert policy.site_policy(store) == SITE
    assert [(entry.action, entry.person) for entry in logged()] == [("refusal", "ann")] * 2


def test_what_show_prints_can_be_edited_and_set(appliance, logged, tmp_path):
    shown = appliance("policy", "show").stdout
    (tmp_path / "p.yaml").write_text(shown.replace("approval_days: 7", "approval_days: 1"))
    appliance("policy", "set", "p.yaml")
    assert json.loads(appliance("policy", "show", "--json").stdout)["approval_days"] == 1
    assert [entry.detail["how"] for entry in logged()] == ["policy set"]
