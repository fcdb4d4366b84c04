"""Runs the program in infra/ under Pulumi's mocks, and keeps what it asks of the engine."""

import asyncio
import contextvars
import gc
from typing import Any, NamedTuple

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import SETTINGS
from pulumi.runtime.stack import run_pulumi_func

from infra.topology import declare


class Resource(NamedTuple):
    kind: str
    inputs: dict[str, Any]
    after: set[str]
    """The names of those that it waits for."""
    options: Any


class _Proxmox(pulumi.runtime.Mocks):
    def __init__(self):
        self.inputs = {}

    def new_resource(self, args):
        if args.custom:
            assert args.name not in self.inputs
            self.inputs[args.name] = _whole(args.inputs)
        return args.name, args.inputs

    def call(self, args):
        assert args.token == "proxmoxve:hardware/getPci:getPci"
        assert args.provider
        assert args.args["pciClassBlacklists"] == []
        card = {
            "class": "0x030000",
            "deviceName": "",
            "vendor": "0x10de",
            "device": "0x2684",
            "subsystemVendor": "0x1043",
            "subsystemDevice": "0x889d",
        }
        groups = {"0000:01:00.0": 14, "0000:41:00.0": 27, "0000:81:00.0": 0, "0000:c1:00.0": -1}
        devices = [card | {"id": at, "iommuGroup": n, "mdev": False} for at, n in groups.items()]
        shared = {"id": "0000:05:00.0", "iommuGroup": 9}
        network = shared | {"id": "0000:06:00.0", "class": "0x020000", "deviceName": "RTL8125"}
        return {"devices": [*devices, card | shared, card | network]}


class _Monitor(MockMonitor):
    def __init__(self, mocks):
        super().__init__(mocks)
        self.requests = []

    def RegisterResource(self, request):
        self.requests.append(request)
        return super().RegisterResource(request)


def resources(cluster, program=None, stack=None):
    """By name."""
    proxmox = _Proxmox()
    monitor = _Monitor(proxmox)

    async def settled():
        (program or (lambda: declare(cluster)))()
        # Pulumi's own wait takes quadratic time. It still follows, and raises what went wrong.
        await asyncio.gather(*SETTINGS.outputs, return_exceptions=True)

    async def run():
        # One failure fails every resource that waits for it, and asyncio would print each.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        pulumi.runtime.set_mocks(proxmox, stack=stack or cluster.name, preview=False, monitor=monitor)
        # A program that failed leaves its tasks here.
        SETTINGS.outputs.clear()
        await run_pulumi_func(settled)

    # Collecting garbage meanwhile would double the time.
    gc.disable()
    try:
        contextvars.Context().run(asyncio.run, run())
    finally:
        gc.enable()
    return {
        request.name: Resource(
            request.type.rpartition(":")[2],
            proxmox.inputs[request.name],
            {name_of(urn) for urn in request.dependencies},
            request,
        )
        for request in monitor.requests
        if request.custom
    }


def name_of(urn):
    return urn.rpartition("::")[2]


def _whole(value):
    """Numbers travel as floats."""
    if isinstance(value, dict):
        return {key: _whole(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_whole(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
