"""Loads one model, and prints where it runs. It is sent to a host's own Python, like `inside`."""

import json
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

AUTHORITY = Path("/etc/appliance/ollama-ca.pem")


def ask(url: str, route: str, **body: Any) -> Any:
    trust = ssl.create_default_context()
    if AUTHORITY.exists() and AUTHORITY.stat().st_size:
        trust.load_verify_locations(AUTHORITY)
    request = urllib.request.Request(f"{url}/api/{route}", json.dumps(body).encode() if body else None)
    request.add_header("Content-Type", "application/json")
    with urllib.request.urlopen(request, timeout=240, context=trust) as reply:
        return json.load(reply)


def by_name(url: str, route: str) -> dict[str, Any]:
    return {one["name"].lower(): one for one in ask(url, route)["models"] or ()}


def placed(url: str, name: str, digest: str, may_evict: bool) -> dict[str, Any]:
    """A model that is loaded already is left as it is. One that is loaded here is unloaded again."""
    held = by_name(url, "tags").get(name)
    if not (held and held["digest"].startswith(digest)):
        return {"state": "other" if held else "missing"}
    model, loaded = held["name"], by_name(url, "ps")
    if name not in loaded:
        if loaded and not may_evict:
            return {"state": "busy"}
        # Left alone, a large GPU's context is so long that the model may not fit beside it.
        options = {"num_ctx": 4096, "num_predict": 1}
        if "embedding" in ask(url, "show", model=model).get("capabilities", ()):
            ask(url, "embed", model=model, input="a", options=options)
        else:
            ask(url, "generate", model=model, prompt="a", stream=False, options=options)
        loaded = by_name(url, "ps")
        ask(url, "generate", model=model, keep_alive=0)
    if name not in loaded:
        return {"state": "busy"}
    return {"state": "runs", "on_gpu": loaded[name].get("size_vram", 0) / loaded[name]["size"]}


def report(order: dict[str, Any]) -> dict[str, Any]:
    try:
        return placed(**order)
    except urllib.error.HTTPError as error:
        return {"state": "refused", "said": f"HTTP {error.code} {error.read(400).decode(errors='replace')}"}
    except (OSError, ValueError, KeyError, TypeError) as error:
        return {"state": "away", "said": str(error)}


if __name__ == "__main__":
    print(json.dumps(report(json.loads(sys.argv[1]))))
