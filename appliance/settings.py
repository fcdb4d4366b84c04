"""Every environment variable that the appliance reads. The reference lists them in the same words."""

from functools import partial
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from appliance.schema.errors import BadInput

SHORTEST_KEY = 32

_APP = "mas-appliance"


def expanded(path: str | Path) -> Path:
    """A path that no shell has seen, with its leading `~` replaced."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise BadInput(f"{path} starts with an unknown user's home. Write ~/ for your own.") from None


def _url(text: str, password: bool = False) -> str:
    try:
        parts = urlsplit(text)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if text and (not sound or ("@" in text and not password)):
        raise ValueError("is not the URL of a server. Write it as https://HOST:PORT")
    return text if password else text.rstrip("/")


def _key(text: str) -> str:
    if text and not (len(text) >= SHORTEST_KEY and text.isascii() and text.isprintable()):
        raise ValueError(
            f"needs at least {SHORTEST_KEY} ASCII characters. `openssl rand -hex 32` makes a key"
        )
    return text


Place = Annotated[Path, AfterValidator(lambda path: expanded(path).absolute())]
Url = Annotated[str, AfterValidator(_url)]
Key = Annotated[str, AfterValidator(_key)]


class Settings(BaseSettings):
    """A field `name` is APPLIANCE_NAME, unless it has an alias. An empty variable is one that is not set."""

    model_config = SettingsConfigDict(
        env_prefix="APPLIANCE_", env_ignore_empty=True, str_strip_whitespace=True, frozen=True
    )

    home: Place = Field(
        default_factory=partial(platformdirs.user_data_path, _APP),
        description="All standalone state. Default: `mas-appliance` in the platform's data folder",
    )
    cache: Place = Field(
        default_factory=partial(platformdirs.user_cache_path, _APP),
        description="Downloaded programs and models. Default: `mas-appliance` in the platform's cache folder",
    )
    ollama_host: str = Field(
        default="",
        alias="OLLAMA_HOST",
        description="The endpoint of a model given with none. Default: `127.0.0.1:11434`",
    )
    conda_channel: str = Field(default="conda-forge", description="Where missing programs are installed from")
    tracking_uri: str = Field(
        default="", alias="MLFLOW_TRACKING_URI", description="Also track runs in this MLflow"
    )

    url: str = Field(default="", description="A server that commands and the Python API act on")
    token: str = Field(default="", description="The token for that server, in place of the saved login")
    ca_file: str = Field(
        default="", description="The certificate authority of that server and its object store"
    )
    config: Place = Field(
        default_factory=partial(platformdirs.user_config_path, _APP),
        description="Saved logins. Default: `mas-appliance` in the platform's config folder",
    )

    database_url: str = Field(default="", description="Postgres, in place of SQLite in the home")
    broker_url: str = Field(default="", description="RabbitMQ, in place of workers on this machine")
    s3_url: Url = Field(default="", description="An object store, in place of the home")
    s3_access_key: str = Field(default="", description="The object store's access key")
    s3_secret_key: str = Field(default="", description="The object store's secret key")
    s3_bucket: str = Field(default="appliance", description="The object store's bucket")
    s3_region: str = Field(default="us-east-1", description="The object store's region")
    s3_public_url: Url = Field(default="", description="The object store's address for workers and clients")
    qdrant_url: Url = Field(
        default="", description="A Qdrant server for papers, in place of the built-in one"
    )
    qdrant_key: str = Field(default="", description="That server's API key")
    grobid_url: Url = Field(
        default="", description="A GROBID server for papers, in place of the built-in extractor"
    )

    public_url: Url = Field(default="", description="The console's address, for the webhook's links")
    webhook_url: Annotated[str, AfterValidator(partial(_url, password=True))] = Field(
        default="", description="Where a server posts its events"
    )
    webhook_secret: str = Field(default="", description="The secret that signs them")
    webhook_ca_file: str = Field(
        default="", description="The webhook's certificate authority. Default: the server's"
    )
    chat_key: Key = Field(default="", description="Open WebUI's key")
    flows_key: Key = Field(default="", description="Flowise's key")
    flows_user: str = Field(default="", description="The user for whom Flowise acts")

    cluster: Place | None = Field(
        default=None, description="A cluster's description. Default: the nearest `cluster.yaml`"
    )
    vault_key_file: Place = Field(
        default_factory=lambda: platformdirs.user_config_path(_APP) / "vault.key",
        description="The key to a cluster's secrets. Default: `vault.key` in the platform's config folder",
    )
    bundle: Place | None = Field(
        default=None, description="A cluster's offline bundle. Default: `bundle/` beside it"
    )
    proxmox_token: str = Field(
        default="", alias="PROXMOX_VE_API_TOKEN", description="The token for a cluster's Proxmox"
    )
    ollama_models: Place | None = Field(
        default=None,
        alias="OLLAMA_MODELS",
        description="Where an admin host first looks for a cluster's models",
    )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        # Half a configuration must not put items on this host's disk, nor send boto3 looking for keys.
        given = {name for name in self.model_fields_set if name.startswith("s3_")}
        missing = [
            variable(name) for name in ("s3_url", "s3_access_key", "s3_secret_key") if name not in given
        ]
        if given and missing:
            raise BadInput(
                f"{variable(min(given))} is set, so the object store needs {' and '.join(missing)} too."
            )
        if self.flows_key and not self.flows_user:
            raise BadInput("APPLIANCE_FLOWS_KEY needs APPLIANCE_FLOWS_USER. Name the user who holds Flowise.")
        if self.flows_key and self.flows_key == self.chat_key:
            raise BadInput(
                "APPLIANCE_FLOWS_KEY equals APPLIANCE_CHAT_KEY, which can approve. Give it its own."
            )
        return self

    def __repr_args__(self) -> tuple[()]:
        """Many values are secrets."""
        return ()


def variable(field: str) -> str:
    return Settings.model_fields[field].alias or f"APPLIANCE_{field.upper()}"


def settings() -> Settings:
    """The environment as it is now. An error never quotes a value."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
    raise BadInput(f"{variable(str(first['loc'][0]))} {first['msg'].removeprefix('Value error, ')}.")
