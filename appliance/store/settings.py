"""The store that the environment describes. Each part that it leaves out is the standalone one."""

from appliance.settings import Settings, settings
from appliance.store.objects import Objects
from appliance.store.store import Store


def configured_store() -> Store:
    given = settings()
    return Store(
        database_url=given.database_url or None,
        objects=_bucket(given) if given.s3_url else None,
    )


def _bucket(given: Settings) -> Objects:
    from appliance.store.s3 import S3Objects

    return S3Objects(
        given.s3_url,
        given.s3_bucket,
        given.s3_access_key,
        given.s3_secret_key,
        public_url=given.s3_public_url or None,
        region=given.s3_region,
    )
