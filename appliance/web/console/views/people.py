"""The server's users, for an admin."""

from typing import get_args

from starlette.responses import Response

from appliance.accounts import users
from appliance.schema.identity import Invitation
from appliance.schema.policy import HumanRole
from appliance.web.console.page import Page, Visit, onward


def listing(visit: Visit, invited: Invitation | None = None, name: str = "") -> Response:
    known = visit.call(users.listed) if "admin" in visit.me.roles else None
    return visit.show("people", users=known, invited=invited, roles=get_args(HumanRole))


def add(visit: Visit) -> Response:
    given = {"name": visit.field("name"), "roles": visit.fields("roles")}
    invited = visit.call(users.add, **given)
    visit.form = type(visit.form)()
    return listing(visit, invited)


def set_roles(visit: Visit, name: str) -> Response:
    visit.call(users.set_roles, name=name, roles=visit.fields("held"))
    return onward("/people")


def disable(visit: Visit, name: str) -> Response:
    visit.call(users.disable, name=name)
    return onward("/people")


PAGES = (
    Page("GET", "/people", listing),
    Page("POST", "/people", add, listing),
    Page("POST", "/people/{name}/roles", set_roles, listing),
    Page("POST", "/people/{name}/disable", disable, listing),
)
