"""Sent to a host's own Python, so it uses the standard library alone. It takes and prints JSON."""

import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# A question that each service answers: a client's NTP packet, and a DNS query for the root's servers.
_QUESTIONS = {123: b"\x23" + bytes(47), 53: bytes.fromhex("000101000001000000000000" + "0000020001")}


def passes(address: str, port: int, protocol: str, seconds: float) -> bool:
    """Whether a packet reaches the host. A refusal is the host's answer, where a firewall gives none."""
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as probe:
        probe.settimeout(seconds)
        try:
            probe.connect((address, port))
            if protocol == "udp":
                probe.send(_QUESTIONS[port])
                probe.recv(512)
        except ConnectionRefusedError:
            return True
        except OSError:
            return False
    return True


def outcome(command: str) -> tuple[bool, str]:
    try:
        done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120, cwd="/")
    except subprocess.TimeoutExpired:
        return False, "no answer in two minutes"
    return done.returncode == 0, (done.stdout if done.returncode == 0 else done.stderr or done.stdout).strip()


def state(unit: str) -> str:
    printed = outcome(f"systemctl show {unit} --property=ActiveState,ConditionResult,ConditionTimestamp")[1]
    shown = dict(line.partition("=")[::2] for line in printed.splitlines())
    unmet = shown.get("ConditionResult") == "no" and shown.get("ConditionTimestamp")
    return "unmet" if unmet else shown.get("ActiveState", "unknown")


def report(order: dict[str, Any]) -> dict[str, Any]:
    with ThreadPoolExecutor(32) as pool:
        probes = pool.map(lambda probe: passes(*probe), order["probes"])
        commands = pool.map(outcome, order["commands"])
        disk = shutil.disk_usage("/")
        return {
            "units": {unit: state(unit) for unit in order["units"]},
            "failed": outcome("systemctl list-units --failed --plain --no-legend 'appliance*'")[1].split()[
                :1
            ],
            "free": disk.free / disk.total,
            "swap": len(Path("/proc/swaps").read_text().splitlines()) > 1,
            "probes": list(probes),
            "commands": list(commands),
            "time": time.time(),
        }


if __name__ == "__main__":
    print(json.dumps(report(json.loads(sys.argv[1]))))
