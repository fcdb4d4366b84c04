import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.cluster.secrets.vault import Vault, key_path
from appliance.schema.errors import BadInput


@pytest.fixture
def vault(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "elsewhere" / "key"))
    return Vault(tmp_path / "site" / "vault.json")


def test_a_secret_is_made_once_however_many_ask_at_once_and_is_not_in_the_file(vault):
    with ThreadPoolExecutor(8) as pool:
        (password,) = set(pool.map(lambda _: Vault(vault.path).password("db"), range(16)))
    assert password != vault.password("other")
    assert password not in vault.path.read_text()
    assert [oct(path.stat().st_mode)[-3:] for path in (vault.path, key_path())] == ["600", "600"]


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda vault: key_path().unlink(), "is missing"),
        (lambda vault: key_path().write_text("A" * 43 + "="), "is not its key"),
        (lambda vault: key_path().write_text("rubbish"), "holds no vault key. Restore it"),
        (lambda vault: vault.path.write_text(vault.path.read_text()[:40]), "is damaged"),
        (lambda vault: vault.path.write_text(json.dumps({"format": 2})), "newer appliance"),
    ],
)
def test_a_vault_that_cannot_be_opened_is_never_replaced(vault, harm, said):
    vault.password("db")
    harm(vault)
    before = vault.path.read_bytes()
    with pytest.raises(BadInput, match=said):
        vault.password("another")
    assert vault.path.read_bytes() == before


def test_a_home_made_key_is_explained(vault):
    key_path().parent.mkdir()
    key_path().write_text("ab" * 32)
    with pytest.raises(BadInput, match=r"holds no vault key\. Name a new file"):
        vault.password("db")
