"""What the gateway adds to a request: the same requests to an instant stand-in, direct and through it."""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.cluster.stack.service import HOST, free_port, listens
from appliance.governance.keys import public_pem
from appliance.schema.grant import issue
from support.scripted import Scripted

REQUESTS = 1000


def median_ms(port: int, body: bytes, grant: str, requests: int = REQUESTS) -> float:
    connection = http.client.HTTPConnection(HOST, port)
    seconds = []
    for _ in range(requests):
        began = time.perf_counter()
        connection.request("POST", "/api/chat", body, {"Authorization": f"Bearer {grant}"})
        response = connection.getresponse()
        response.read()
        seconds.append(time.perf_counter() - began)
        assert response.status == 200
    return statistics.median(seconds) * 1000


def main() -> None:
    key, port = Ed25519PrivateKey.generate(), free_port()
    grant = issue(key, ["small"], time.time() + 3600)
    with Scripted(lambda _: "an answer") as ollama, tempfile.TemporaryDirectory() as folder:
        ollama.keep = False
        key_file = Path(folder) / "jobs.pem"
        key_file.write_bytes(public_pem(key.public_key()))
        flags = ["--upstream", ollama.url, "--port", str(port), "--key", str(key_file)]
        with subprocess.Popen([sys.executable, "-m", "appliance", "gateway", *flags]) as gateway:
            try:
                while gateway.poll() is None and not listens(port):
                    time.sleep(0.1)
                process = psutil.Process(gateway.pid)
                print("prompt  direct ms  through ms  gateway CPU ms")
                for kilobytes in (1, 100):
                    messages = [{"role": "user", "content": "word " * 200 * kilobytes}]
                    body = json.dumps({"model": "small", "messages": messages, "stream": False}).encode()
                    direct = median_ms(ollama.port, body, grant)
                    before = sum(process.cpu_times()[:2])
                    through = median_ms(port, body, grant)
                    cpu = (sum(process.cpu_times()[:2]) - before) * 1000 / REQUESTS
                    print(f"{kilobytes:3} kB  {direct:9.2f}  {through:10.2f}  {cpu:14.2f}")
            finally:
                gateway.terminate()


if __name__ == "__main__":
    main()
