"""What a bare relay costs on each web server and client, before an instant stand-in."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import aiohttp
import httpx
import psutil
import uvicorn
from aiohttp import web
from fastapi import FastAPI, Request, Response

from appliance.cluster.stack.service import HOST, free_port, listens
from benchmarks.gateway import median_ms
from support.scripted import Scripted

REQUESTS = 640
STACKS = (("aiohttp", "aiohttp"), ("uvicorn", "aiohttp"), ("uvicorn", "httpx"))


def relay(server: str, client: str, url: str, port: str) -> None:
    session = cache(lambda: aiohttp.ClientSession())
    pool = httpx.AsyncClient(trust_env=False, limits=httpx.Limits())

    async def post(body: bytes) -> bytes:
        if client == "httpx":
            return (await pool.post(url, content=body)).content
        async with session().post(url, data=body) as response:
            return await response.read()

    async def on_aiohttp(request: web.Request) -> web.Response:
        return web.Response(body=await post(await request.read()))

    async def on_uvicorn(request: Request) -> Response:
        return Response(await post(await request.body()))

    if server == "aiohttp":
        (app := web.Application()).router.add_post("/api/chat", on_aiohttp)
        web.run_app(app, host=HOST, port=int(port), print=None, access_log=None)
    else:
        (api := FastAPI()).add_route("/api/chat", on_uvicorn, ["POST"])
        uvicorn.run(api, host=HOST, port=int(port), log_level="error")


def cpu_ms(process: psutil.Process, port: int, callers: int) -> float:
    messages = [{"role": "user", "content": "word " * 200}]
    body = json.dumps({"model": "small", "messages": messages, "stream": False}).encode()
    median_ms(port, body, "", 5)
    before = sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(callers) as threads:
        list(threads.map(lambda _: median_ms(port, body, "", REQUESTS // callers), range(callers)))
    return (sum(process.cpu_times()[:2]) - before) * 1000 / REQUESTS


def main() -> None:
    print("server   client   CPU ms a request, with 1 and 32 callers")
    with Scripted(lambda _: "an answer") as ollama:
        ollama.keep = False
        for stack in STACKS:
            port = free_port()
            flags = [*stack, f"{ollama.url}/api/chat", str(port)]
            with psutil.Popen([sys.executable, "-m", "benchmarks.web_stacks", *flags]) as process:
                try:
                    while process.poll() is None and not listens(port):
                        time.sleep(0.1)
                    print(
                        *(f"{name:8}" for name in stack),
                        *(f"{cpu_ms(process, port, n):5.2f}" for n in (1, 32)),
                    )
                finally:
                    process.kill()


if __name__ == "__main__":
    relay(*sys.argv[1:]) if sys.argv[1:] else main()
