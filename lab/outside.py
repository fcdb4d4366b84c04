"""The lab's internet: one web server, which passes requests for packages to this machine's own sources.

It listens inside the lab and asks from outside it, so no packet of a lab host leaves the lab. It answers on
the ports of the Proxmox nodes and the site's DNS too, so that a hole in a firewall would show.
"""

import asyncio
import ctypes
import html
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin

import aiohttp
from aiohttp import web
from yarl import URL

from lab.network import OUTSIDE
from lab.place import FOLDER, run

REQUESTS = FOLDER / "outside.log"
"""A line for each request that got out: who sent it, and for what."""

PROXY_PORT = 3128

_PORTS = (22, 80, 443, 8006, PROXY_PORT)
_NO_SUCH_NAME = bytes.fromhex("8183")
_NETWORK_NAMESPACE = 0x40000000
# devpi takes seconds over a page that lists every platform's wheels.
_OF_USE = re.compile(
    r"(\.tar\.gz|\.zip|-none-any\.whl|-(cp31[13]|abi3|none)-manylinux[\w.]*x86_64\.whl)(#|$)"
)
_PASSED = ("Content-Type", "Content-Length", "Content-Encoding", "Last-Modified")


class Relay:
    def __init__(self, session: aiohttp.ClientSession, debian: str, security: str, index: str) -> None:
        self._session, self._index = session, index
        self._archives = {"debian": debian, "debian-security": security}
        self._folders: dict[str, str] = {}
        self._apt_proxy = (
            run("apt-config", "dump", "--format=%v", "Acquire::http::Proxy", check=False) or None
        )

    async def handle(self, request: web.Request) -> web.StreamResponse:
        print(request.remote, request.method, request.raw_path, flush=True)
        first, _, rest = request.rel_url.raw_path[1:].partition("/")
        if first in self._archives:
            return await self._file(request, f"{self._archives[first]}/{rest}", self._apt_proxy)
        if first == "simple":
            return await self._page(f"{self._index}/{rest}")
        if first == "files" and (folder := self._folders.get(rest.rpartition("/")[0])):
            return await self._file(request, f"{folder}/{rest.rpartition('/')[2]}", None)
        return web.Response(text="This is the lab's internet.\n")

    async def _page(self, url: str) -> web.Response:
        """Its links are turned to this server, which then passes those files and no other."""
        async with self._session.get(url, headers={"Accept": "text/html"}, auto_decompress=True) as reply:
            text, base = await reply.text(), str(reply.url)
        links = []
        for given in re.findall(r'href="([^"]+)"', text):
            if _OF_USE.search(given):
                address, checksum = urldefrag(urljoin(base, html.unescape(given)))
                folder, _, name = address.rpartition("/")
                self._folders[key := f"{hash(folder) % 16**12:012x}"] = folder
                links.append(f'<a href="/files/{key}/{name}#{checksum}">{name}</a>\n')
        return web.Response(status=reply.status, text="".join(links), content_type="text/html")

    async def _file(self, request: web.Request, url: str, proxy: str | None) -> web.StreamResponse:
        headers = {"Accept-Encoding": "identity"}
        async with self._session.request(
            request.method, URL(url, encoded=True), headers=headers, proxy=proxy
        ) as reply:
            passed = {name: reply.headers[name] for name in _PASSED if name in reply.headers}
            response = web.StreamResponse(status=reply.status, headers=passed)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response


class NoSuchName(asyncio.DatagramProtocol):
    """The site's DNS. apt-cacher-ng asks it even for an address, and waits a minute if nothing answers."""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, query: bytes, sender: Any) -> None:
        self._transport.sendto(query[:2] + _NO_SUCH_NAME + query[4:], sender)


def _listeners() -> list[socket.socket]:
    """A socket stays in the namespace in which it was made, and only the calling thread enters that."""
    with Path("/run/netns", OUTSIDE).open() as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _NETWORK_NAMESPACE):
            raise OSError(ctypes.get_errno(), f"cannot enter {OUTSIDE}")
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("", 53))
    return [names, *(socket.create_server(("", port)) for port in _PORTS)]


async def _serve(debian: str, security: str, index: str) -> None:
    with ThreadPoolExecutor(1) as apart:
        names, *listeners = apart.submit(_listeners).result()
    await asyncio.get_running_loop().create_datagram_endpoint(NoSuchName, sock=names)
    patience = aiohttp.ClientTimeout(total=None, sock_read=300)
    async with aiohttp.ClientSession(trust_env=True, auto_decompress=False, timeout=patience) as session:
        runner = web.ServerRunner(web.Server(Relay(session, debian, security, index).handle))  # type: ignore[arg-type]
        await runner.setup()
        for listener in listeners:
            await web.SockSite(runner, listener).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.stdin.read().split()))
