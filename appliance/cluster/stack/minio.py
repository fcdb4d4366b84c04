"""MinIO, as the object store."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from appliance.cluster.stack.service import HOST, Service, status
from appliance.system.programs import program

_CONDA_SPEC = "minio-server 2025.*"


class MinIO(Service):
    name = "minio"
    access_key = "appliance"

    def __init__(self, folder: Path, say: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(folder)
        self._binary = program("minio", _CONDA_SPEC, say, search_path=False)
        self.secret_key = self.secret("key")

    def client(self) -> Any:
        """A boto3 client with every right."""
        import boto3
        from botocore.config import Config

        return boto3.session.Session().client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name="us-east-1",
            config=Config(proxies={}, s3={"addressing_style": "path"}),
        )

    def new_bucket(self, name: str | None = None) -> str:
        """The name of an empty bucket, or of the one with that name, which is made if need be."""
        name = name or f"bucket-{secrets.token_hex(6)}"
        client = self.client()
        with suppress(client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=name)
        return name

    def command(self) -> list[str | Path]:
        return [self._binary, "server", "--quiet", "--address", f"{HOST}:{self.port}", "data"]

    def environment(self) -> dict[str, str]:
        return super().environment() | {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }

    def ready(self) -> bool:
        return status(self.port, "/minio/health/cluster") == 200
