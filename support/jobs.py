"""Jobs for workers, made without a run, and an object store on loopback to hold their files."""

import base64
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from appliance.evalsets import catalog
from appliance.evalsets.bundle import write_bundle
from appliance.evalsets.item import Item
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.job import Bundle, Job, JobResult, Pin, SignedResult
from appliance.schema.signing import IN_TOTO, sign
from appliance.schema.tally import Tally
from support.leaks import PLANTED

SIGNATURE = "X-Amz-Signature=zqsignaturexv"


def bundle(root, name="words", items=60, task="exact"):
    """Its items hold the planted string, and the right answer is always "yes"."""
    manifest = write_bundle(
        root,
        (Item(f"{name} {number} {PLANTED}", "yes") for number in range(items)),
        name=name,
        version="1",
        task=task,
        data_classification="confidential",
        pii="none",
        purpose="evaluation_only",
        retention_days=None,
        allowed_roles=("eval_worker",),
        requires_approval=False,
        prompt={"system": "Answer.", "template": "{input}"},
    )
    return Bundle(
        manifest=manifest,
        location=str(catalog.dataset_path(root, manifest)),
        key=catalog.secret(root, manifest).hex(),
    )


def job(bundle, endpoint="http://127.0.0.1:1", pin=None, blocks=(0,), **fields):
    return Job(
        id=secrets.token_hex(12),
        candidate=Candidate(model=ModelRef(name="small", endpoint="http://127.0.0.1:1")),
        bundle=bundle,
        blocks=tuple(blocks),
        seed=0,
        perturbed=False,
        endpoint=endpoint,
        model=pin or Pin(name="small", digest="0", ollama_version="0", endpoints=(endpoint,)),
        **fields,
    )


OWN = X25519PrivateKey.generate()
"""With it a test reads orders, as a worker that has announced `RECIPIENT`."""
RECIPIENT = base64.b64encode(OWN.public_key().public_bytes_raw()).decode()


def public(key):
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def signed(key, job, failure=None, items=5, place=None, incidents=()):
    """A result's message."""
    sums = (0.0,) * len(job.bundle.manifest.metrics)
    tally = Tally(items=items, distinct=items, sums=sums, incidents=incidents)
    tallies = () if failure else (tally,) * len(job.blocks)
    result = JobResult(id=job.id, requests=0 if failure else 5, tallies=tallies, failure=failure, place=place)
    signature = sign(result.statement(), IN_TOTO, key).signatures[0].sig
    return SignedResult(result=result, key=public(key), signature=signature).model_dump_json().encode()


class Shelves(ThreadingHTTPServer):
    """`objects` maps a path to bytes, or to a status with its headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.asked = {}, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}?{SIGNATURE}"

    def hold(self, bundle):
        path = f"/{bundle.manifest.name}"
        self.objects[path] = Path(bundle.location).read_bytes()
        return bundle.model_copy(update={"location": self.url(path)})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked.append((self.command, path, self.headers["Range"]))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        held = self.server.objects.get(path, (404, {}) if self.command == "GET" else b"")
        if self.command == "PUT" and isinstance(held, bytes):
            self.server.objects[path], held = body, b""
        status, headers = (200, {"Content-Length": len(held)}) if isinstance(held, bytes) else held
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(held if isinstance(held, bytes) else b"")

    do_PUT = do_GET

    def log_message(self, *_):
        pass
