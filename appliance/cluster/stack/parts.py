"""The appliance's own processes, each started with the command that a real host would run."""

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from appliance.cluster.stack.service import Service, listens, status
from appliance.system.home import cache, home

_APPLIANCE = (sys.executable, "-P", "-m", "appliance")
_FOR_DOWNLOADS = ("APPLIANCE_CONDA_CHANNEL", "SSL_CERT_FILE")


class _Part(Service):
    """`settings` are its environment variables. Its home and its temporary files lie in its folder."""

    def __init__(self, folder: Path, settings: Mapping[str, str] = {}) -> None:
        super().__init__(folder)
        self.settings = dict(settings)
        (self.folder / "tmp").mkdir(exist_ok=True)

    def environment(self) -> dict[str, str]:
        return {
            **super().environment(),
            **{key: os.environ[key] for key in _FOR_DOWNLOADS if key in os.environ},
            "TMPDIR": str(self.folder / "tmp"),
            "APPLIANCE_CACHE": str(cache()),
            "MPLCONFIGDIR": str(cache() / "matplotlib"),
            **self.settings,
        }


class Orchestrator(_Part):
    name = "orchestrator"

    def command(self) -> list[str | Path]:
        return [*_APPLIANCE, "serve", "--port", str(self.port)]

    def ready(self) -> bool:
        return status(self.port, "/") is not None


class Gateway(_Part):
    name = "gateway"

    def __init__(self, folder: Path, upstream: str, key: Path) -> None:
        # The user's home, for the token that a proxy before Ollama may want.
        super().__init__(folder, {"APPLIANCE_HOME": str(home())})
        self.upstream, self._key = upstream, key

    def command(self) -> list[str | Path]:
        flags = ["--upstream", self.upstream, "--port", str(self.port), "--key", str(self._key)]
        return [*_APPLIANCE, "gateway", *flags]

    def ready(self) -> bool:
        return listens(self.port)


class Worker(_Part):
    name = "worker"
    # It has nothing to save, and SIGTERM would wait for its job, whose result nobody is left to take.
    stop_signal = signal.SIGKILL

    def __init__(self, folder: Path, broker_url: str, key: Path) -> None:
        super().__init__(folder, {"APPLIANCE_BROKER_URL": broker_url})
        self._key, self._logged = key, 0

    def command(self) -> list[str | Path]:
        self._logged = self.log.stat().st_size if self.log.exists() else 0
        return [*_APPLIANCE, "worker", "--key", self._key]

    def ready(self) -> bool:
        # A worker listens on no port.
        return b"takes jobs" in self.log.read_bytes()[self._logged :]
