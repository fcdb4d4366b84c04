"""Objects in one bucket, by plain S3 calls. A grant is a signed URL for one method and one key."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from appliance.evalsets.catalog import DATASET, Damaged
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.manifest import Manifest
from appliance.store.objects import WRITE_HEADERS, Slot, dataset_key, upload_key
from appliance.store.outages import ObjectsAway
from appliance.system.extras import cluster_module


class _Absent(ApplianceError):
    """There is no such key or bucket."""


class S3Objects:
    def __init__(
        self,
        url: str,
        bucket: str,
        access_key: str,
        secret_key: str,
        *,
        public_url: str | None = None,
        region: str = "us-east-1",
    ) -> None:
        if not (url and access_key and secret_key):
            # Given none, boto3 would look for keys in this host's files and its cloud's metadata service.
            raise BadInput("The object store needs a URL, an access key and a secret key. Give all three.")
        self.folder: Path | None = None
        self._url, self._bucket = url, bucket
        session = cluster_module("boto3", "An S3 object store").Session(access_key, secret_key, None, region)
        self._s3 = _client(session, url)
        self._public = _client(session, public_url) if public_url else self._s3

    def address(self, prefix: str) -> str:
        return f"s3://{self._bucket}/{prefix.rstrip('/')}"

    def check(self) -> None:
        """The bucket is made if it is not there."""
        try:
            self._call("head_bucket")
        except _Absent:
            self._call("create_bucket")

    def read_grant(self, key: str, seconds: int) -> str:
        return self._signed(self._s3, "get_object", key, seconds)

    def write_grant(self, key: str, seconds: int) -> str:
        return self._signed(self._s3, "put_object", key, seconds)

    def download_grant(self, key: str, seconds: int) -> str:
        return self._signed(self._public, "get_object", key, seconds)

    def upload_grant(self, manifest: Manifest, sha256: str, size: int, seconds: int) -> Slot:
        """The signature covers the size and the SHA-256, and the store refuses a body that has others."""
        self.check()
        checksum = _checksum(sha256)
        bound = {"ChecksumSHA256": checksum, "ContentLength": size}
        location = self._signed(self._public, "put_object", upload_key(manifest, sha256), seconds, **bound)
        return Slot(location=location, headers=WRITE_HEADERS | {"x-amz-checksum-sha256": checksum})

    def file_grant(self, key: str, size: int, seconds: int) -> Slot:
        self.check()
        location = self._signed(self._public, "put_object", key, seconds, ContentLength=size)
        return Slot(location=location, headers=WRITE_HEADERS)

    def move(self, key: str, new_key: str) -> None:
        with suppress(_Absent):
            source = {"Bucket": self._bucket, "Key": key}
            self._call("copy_object", Key=new_key, CopySource=source, ChecksumAlgorithm="SHA256")
        self.remove(key)

    def accept_upload(self, manifest: Manifest, sha256: str) -> None:
        upload = upload_key(manifest, sha256)
        self._verify(upload, manifest, sha256)
        source = {"Bucket": self._bucket, "Key": upload}
        self._call("copy_object", Key=dataset_key(manifest), CopySource=source, ChecksumAlgorithm="SHA256")
        self.remove(upload)
        self.verify_dataset(manifest, sha256)

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        with suppress(_Absent), self._explained():
            body = self._s3.get_object(Bucket=self._bucket, Key=key)["Body"]
            try:
                content: bytes = body.read(limit)
                if limit is not None and len(content) < limit:
                    # Only a read at the end notices that the connection was cut before it.
                    content += body.read()
            finally:
                body.close()
            return content
        return None

    def put(self, key: str, content: bytes) -> None:
        stated = {
            "Key": key,
            "Body": content,
            "ChecksumSHA256": _checksum(hashlib.sha256(content).hexdigest()),
        }
        try:
            self._call("put_object", **stated)
        except _Absent:
            self.check()
            self._call("put_object", **stated)

    def listing(self, prefix: str) -> dict[str, float]:
        with suppress(_Absent), self._explained():
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
            found = (one for page in pages for one in page.get("Contents", ()))
            return {one["Key"]: one["LastModified"].timestamp() for one in found}
        return {}

    def remove(self, key: str) -> None:
        with suppress(_Absent):
            self._call("delete_object", Key=key)

    def delete(self, prefix: str) -> None:
        # One by one, since stores disagree on the checksum that a bulk deletion must carry.
        for key in self.listing(prefix):
            self.remove(key)

    def verify_dataset(self, manifest: Manifest, sha256: str) -> None:
        self._verify(dataset_key(manifest), manifest, sha256)

    def _verify(self, key: str, manifest: Manifest, sha256: str) -> None:
        try:
            head = self._call("head_object", Key=key, ChecksumMode="ENABLED")
        except _Absent:
            raise Damaged(manifest.ref, f"{DATASET} is missing") from None
        if "ChecksumSHA256" not in head:
            raise Damaged(manifest.ref, f"the object store holds no SHA-256 checksum of {DATASET}")
        if head["ChecksumSHA256"] != _checksum(sha256):
            raise Damaged(manifest.ref, f"{DATASET} does not match the digest in its manifest")

    def _signed(self, client: Any, method: str, key: str, seconds: int, **bound: object) -> str:
        parameters = {"Bucket": self._bucket, "Key": key} | bound
        with self._explained():
            return str(client.generate_presigned_url(method, parameters, ExpiresIn=seconds))

    def _call(self, method: str, **parameters: object) -> Any:
        with self._explained():
            return getattr(self._s3, method)(Bucket=self._bucket, **parameters)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore import exceptions

        subject = f"The object store at {self._url}"
        try:
            yield
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            code = error.response["Error"].get("Code")
            if status == 404:
                raise _Absent(f'{subject} lost an object of the bucket "{self._bucket}". Retry.') from None
            if status >= 500 or status in (408, 429):
                raise ObjectsAway(f"{subject} cannot serve now ({code}). Check it, and retry.") from None
            if code != "BucketAlreadyOwnedByYou":
                raise ApplianceError(
                    f'{subject} refuses {error.operation_name} on the bucket "{self._bucket}" ({code}). '
                    "Check the APPLIANCE_S3_ settings, the key's rights and this host's clock."
                ) from None
        except exceptions.ParamValidationError:
            raise BadInput(f'"{self._bucket}" is no name for a bucket. Change APPLIANCE_S3_BUCKET.') from None
        except exceptions.BotoCoreError as error:
            raise ObjectsAway(
                f"{subject} does not answer ({type(error).__name__}). Start it, or correct APPLIANCE_S3_URL."
            ) from None


def _client(session: Any, url: str) -> Any:
    from botocore.config import Config

    config = Config(
        signature_version="s3v4",
        s3={"addressing_style": "path"},
        connect_timeout=3,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=32,
        proxies={},
        # The mode "auto", which the host's settings could choose, asks the cloud's metadata service.
        defaults_mode="legacy",
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = session.client("s3", endpoint_url=url, config=config)
    client.meta.events.register("before-sign.s3.PutObject", _forbid_copying)
    return client


def _forbid_copying(request: Any, **_: object) -> None:
    if request.context.get("is_presign_request"):
        for name, value in WRITE_HEADERS.items():
            request.headers[name] = value


def _checksum(sha256: str) -> str:
    return base64.b64encode(bytes.fromhex(sha256)).decode()
