"""Who may use each route. The routes come from the app, so a new one fails here until it is listed."""

import re

from appliance.accounts import tokens
from appliance.governance import auditing
from appliance.schema.person import Person
from appliance.web import authentication

ROLES = {"viewer", "operator", "approver", "data_steward", "admin"}
NO_IDENTITY = {"no token", "unknown", "expired", "revoked", "disabled", "one-time code"}
ANYONE = ROLES | NO_IDENTITY

MAY = {
    "GET /health/live": ANYONE,
    "POST /login": ANYONE,
    "GET /health/ready": ROLES,
    "GET /metrics": ROLES,
    "GET /openapi.json": ROLES,
    "POST /login/code": ROLES,
    "POST /login/renew": ROLES,
    "GET /me": ROLES,
    "GET /tokens": ROLES,
    "POST /tokens": ROLES,
    "POST /tokens/{token_id}/revoke": ROLES,
    "GET /users": {"admin"},
    "POST /users": {"admin"},
    "PUT /users/{name}/roles": {"admin"},
    "POST /users/{name}/disable": {"admin"},
    "PUT /users/{name}/email": ROLES,
    "GET /policy": ROLES,
    "PUT /policy": {"admin"},
    "GET /key": ROLES,
    "POST /key/rotate": {"admin"},
    "GET /audit": ROLES,
    "POST /audit/verify": ROLES,
    "POST /audit/checkpoint": ROLES,
    "GET /retention/due": ROLES,
    "POST /retention/expire": {"data_steward"},
    "POST /retention/withdraw": {"data_steward"},
    "GET /approvals": ROLES,
    "GET /approvals/{approval_id}": ROLES,
    "GET /approvals/{approval_id}/allowed": ROLES,
    "POST /approvals/{approval_id}/approve": {"approver"},
    "POST /approvals/{approval_id}/reject": {"approver"},
    "GET /runs": ROLES,
    "POST /runs": {"operator"},
    "POST /previews": {"operator"},
    "GET /runs/{run_id}": ROLES,
    "GET /runs/{run_id}/spec": ROLES,
    "GET /runs/{run_id}/news": ROLES,
    "POST /runs/{run_id}/resume": {"operator"},
    "POST /runs/{run_id}/cancel": {"operator"},
    "POST /runs/{run_id}/approve": {"approver"},
    "POST /estimates": {"operator"},
    "POST /previews/request": {"operator"},
    "POST /judges": {"operator"},
    "POST /judge-checks": {"operator"},
    "GET /history/{evalset}": ROLES,
    "GET /runs/{run_id}/tree": ROLES,
    "GET /runs/{run_id}/brief": ROLES,
    "POST /raw-uploads/{upload_id}/trial": {"operator", "data_steward"},
    "GET /runs/{run_id}/against/{other_id}": ROLES,
    "GET /runs/{run_id}/replications": ROLES,
    "POST /runs/{run_id}/replications": {"operator"},
    "POST /runs/{run_id}/report": ROLES,
    "POST /runs/{run_id}/evidence": ROLES,
    "GET /models": ROLES,
    "GET /endpoints": ROLES,
    "GET /bundles": ROLES,
    "GET /bundles/{name}": ROLES,
    "POST /bundle-checks": ROLES,
    "POST /bundles/{name}/key": {"operator", "data_steward"},
    "POST /bundles/{name}/{version}/key": {"operator", "data_steward"},
    "POST /index-key": {"operator", "data_steward"},
    "POST /index-uploads": {"operator", "data_steward"},
    "POST /uploads": {"operator", "data_steward"},
    "POST /bundles": {"operator", "data_steward"},
    "POST /raw-uploads": {"operator", "data_steward"},
    "POST /raw-uploads/{upload_id}/import": {"operator", "data_steward"},
    "GET /pulls/{fingerprint}": {"operator", "data_steward"},
    "POST /pulls": {"data_steward"},
    # Past the door, a set's manifest says who may read its items.
    "POST /runs/{run_id}/files": ROLES,
    "POST /runs/{run_id}/pack": ROLES,
    "POST /runs/{run_id}/snippets": ROLES,
    "POST /runs/{run_id}/inspection": ROLES,
    "POST /runs/{run_id}/winner": ROLES,
    "GET /runs/{run_id}/similar": ROLES,
    "GET /papers": ROLES,
    "GET /paper": ROLES,
    "POST /paper-searches": ROLES,
    "POST /papers": {"operator"},
    "POST /paper-removals": {"operator"},
    "POST /paper-embeddings": {"operator"},
    "GET /planners": ROLES,
    "POST /planners": {"operator"},
    "POST /planners/{version}/trial": {"operator"},
    "POST /planners/{version}/approve": {"approver"},
    "POST /planners/{version}/reject": {"approver"},
    "GET /workers": ROLES,
    "GET /workers/headcount": ROLES,
    "PUT /workers/headcount": {"operator"},
    "POST /workers/sync": {"admin"},
    "POST /workers/{name}/drain": {"admin"},
}


def routes_of(app):
    api = (route for route in app.routes if route.path != "/" and not route.path.startswith("/console"))
    return {f"{method} {route.path.removeprefix('/api/v1')}" for route in api for method in route.methods}


def test_every_route_admits_exactly_those_who_may(served, store, scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    monkeypatch.setattr(authentication, "STRANGERS_PER_MINUTE", 10_000)
    assert routes_of(served.app) == MAY.keys()
    callers = {role: served.user(role, role) for role in ROLES}
    callers |= {name: served.user(name, *ROLES) for name in ("revoked", "disabled")}
    callers |= {"no token": None, "unknown": "mas_0_0", "one-time code": served.code("new", *ROLES)}
    callers["expired"] = tokens.issue(store, "admin", "login", days=-1).token
    served.ask(callers["admin"], "POST", f"/tokens/{callers['revoked'].split('_')[1]}/revoke")
    served.ask(callers["admin"], "POST", "/users/disabled/disable")

    refused = 0
    for route, allowed in MAY.items():
        method, path = route.split()
        for who, token in callers.items():
            reply = served.ask(token, method, re.sub(r"{\w+}", "x", path))
            if who in allowed:
                assert reply.status_code in (200, 400, 422), (route, who, reply.text)
            else:
                assert reply.status_code == (403 if who in ROLES else 401), (route, who, reply.text)
                refused += 1
            if path == "/login/renew" and who in allowed:
                callers[who] = reply.json()["token"]
    auditor = Person(name="auditor", roles=frozenset({"viewer"}))
    assert len(auditing.entries(store, auditor, action="refusal").entries) == refused


def test_the_description_is_whole_and_no_request_names_a_path_or_a_person(served):
    described = served.ask(served.user("vi", "viewer"), "GET", "/openapi.json").json()
    operations = {
        f"{method.upper()} {path.removeprefix('/api/v1')}": operation
        for path, methods in described["paths"].items()
        for method, operation in methods.items()
    }
    assert operations.keys() == MAY.keys()
    assert len({operation["operationId"] for operation in operations.values()}) == len(MAY)
    assert {route for route, op in operations.items() if "security" not in op} == {
        route for route, allowed in MAY.items() if allowed == ANYONE
    }
    answer = operations["GET /runs/{run_id}"]["responses"]["200"]["content"]["application/json"]
    assert answer["schema"] == {"$ref": "#/components/schemas/Summary"}

    asked = repr([(op.get("parameters"), op.get("requestBody")) for op in operations.values()])
    schemas, seen = described["components"]["schemas"], set()
    while fresh := set(re.findall(r"#/components/schemas/([\w-]+)", asked)) - seen:
        asked, seen = asked + repr([schemas[name] for name in fresh]), seen | fresh
    assert "Submission" in seen
    assert "Person" not in seen
    assert not re.search(r"'format': '(file-|directory-)?path'", asked)
