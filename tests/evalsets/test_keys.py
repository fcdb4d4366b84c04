import os

import pytest

from appliance.evalsets import keys


@pytest.fixture
def root(tmp_path):
    return tmp_path / "evalsets"


def test_each_version_has_one_key_of_its_own_outside_the_catalog(root):
    key = keys.make(root, "tickets/1")
    assert keys.make(root, "tickets/1") == keys.get(root, "tickets/1") == key
    assert keys.make(root, "tickets/2") != key
    assert not root.exists()
    assert (keys.folder(root) / "tickets/1").stat().st_mode & 0o777 == 0o600


def test_a_destroyed_key_is_overwritten_and_never_made_again(root, tmp_path):
    key = keys.make(root, "tickets/1")
    os.link(keys.folder(root) / "tickets/1", tmp_path / "same blocks")
    keys.destroy(root, "tickets/1")
    assert key not in (tmp_path / "same blocks").read_bytes()
    assert keys.get(root, "tickets/1") is None
    with pytest.raises(keys.NoKey, match="withdrawn"):
        keys.make(root, "tickets/1")


def test_a_key_file_that_was_cut_short_does_not_count_as_a_withdrawal(root):
    keys.make(root, "tickets/1")
    (keys.folder(root) / "tickets/1").write_bytes(b"")
    assert not keys.destroyed(root, "tickets/1")


@pytest.mark.parametrize("content", [b"", b"a private ticket"])
def test_only_the_whole_file_opens_and_only_under_its_key(root, content):
    key = keys.make(root, "tickets/1")
    stored = keys.encrypt(key, content)
    assert keys.decrypt(key, stored) == content
    assert len(stored) == len(content) + keys.OVERHEAD
    flipped = [stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :] for at in range(len(stored))]
    other = keys.encrypt(keys.make(root, "tickets/2"), content)
    for damaged in (*flipped, *(stored[:end] for end in range(len(stored))), content, other):
        with pytest.raises(keys.Unreadable):
            keys.decrypt(key, damaged)
