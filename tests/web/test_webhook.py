import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from appliance.schema.errors import BadInput
from appliance.web import webhook
from support.leaks import PLANTED, holds
from support.terminal import tickets, until


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if server.refusals:
            server.refusals -= 1
            self.send_response(500)
        else:
            server.heard.append((body, self.headers["X-Appliance-Signature"]))
            self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.heard, server.refusals = [], 2
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_event_is_sent_once_with_no_text_through_outages_and_restarts(
    served, desk, receiver, monkeypatch
):
    rows = [row | {"text": f"{PLANTED} {row['text']}"} for row in tickets(30)]
    desk.evalset(rows=rows, requires_approval=True, retention_days=5)
    desk.evalset("lasting")
    ann, bob = served.user("ann", "operator"), served.user("bob", "approver")

    def submit(run_id, **keys):
        spec = desk.spec(run_id=run_id, prompt={"system": PLANTED}, **keys).read_text()
        served.ask(ann, "POST", "/runs", json={"submission": {"spec": spec}})

    submit("old", seeds=[1])
    served.ask(bob, "POST", "/approvals/old/reject", json={"reason": "no"})
    monkeypatch.setattr(webhook, "EVERY_SECONDS", 0.05)
    monkeypatch.setenv("APPLIANCE_WEBHOOK_URL", f"http://127.0.0.1:{receiver.server_port}/hook")
    monkeypatch.setenv("APPLIANCE_WEBHOOK_SECRET", "shared")
    monkeypatch.setenv("APPLIANCE_PUBLIC_URL", f"{served.url}/")
    served.stop()
    served.start()
    until(lambda: receiver.heard)
    submit("new")
    until(lambda: len(receiver.heard) == 2)
    served.stop()
    served.start()
    served.ask(bob, "POST", "/approvals/new/reject", json={"reason": PLANTED})
    until(lambda: len(receiver.heard) == 3)

    expiring, pending, finished = (json.loads(body) for body, _ in receiver.heard)
    assert (expiring["event"], expiring["bundle"]) == ("bundle.expiring", "tickets/1")
    assert (pending["event"], pending["run_id"]) == ("approval.pending", "new")
    assert finished["text"] == f"Run new, from ann, was cancelled. {served.url}/console/runs/new"
    for body, signature in receiver.heard:
        assert signature == f"sha256={hmac.new(b'shared', body, hashlib.sha256).hexdigest()}"
        assert not holds(body)


def test_there_is_none_unless_the_environment_names_an_address(monkeypatch):
    monkeypatch.delenv("APPLIANCE_WEBHOOK_URL", raising=False)
    assert webhook.configured_webhook() is None
    monkeypatch.setenv("APPLIANCE_WEBHOOK_URL", "chat/hook")
    with pytest.raises(BadInput, match="APPLIANCE_WEBHOOK_URL"):
        webhook.configured_webhook()
