from appliance.accounts import tokens, users
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("POST", "/login", None, tokens.log_in, max_body_bytes=1024),
    Operation("POST", "/login/code", "viewer", tokens.own_code),
    Operation("POST", "/login/renew", "viewer", tokens.renew),
    Operation("GET", "/me", "viewer", users.whoami),
    Operation("GET", "/tokens", "viewer", tokens.listed),
    Operation("POST", "/tokens", "viewer", tokens.create),
    Operation("POST", "/tokens/{token_id}/revoke", "viewer", tokens.revoke),
    Operation("GET", "/users", "admin", users.listed),
    Operation("POST", "/users", "admin", users.add),
    Operation("PUT", "/users/{name}/roles", "admin", users.set_roles),
    Operation("PUT", "/users/{name}/email", "viewer", users.set_email),
    Operation("POST", "/users/{name}/disable", "admin", users.disable),
)
