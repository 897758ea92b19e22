from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foveola.domain.errors import FoveolaError
from foveola.runtime.errors import MissingError, UnavailableError
from foveola.runtime.payloads import load, save
from foveola.runtime.store import PART_BYTES, Bucket, Folder
from foveola.segment.stage import Single


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    if request.param == "folder":
        return Folder(tmp_path / "store")
    return request.getfixturevalue("backing").s3.bucket(f"s3://foveola/{tmp_path.name}")


def test_a_prefix_is_whole_segments_and_a_missing_key_is_named(store, tmp_path):
    for key in ("a/1/x", "a/1/y/z", "a/12/x"):
        store.put(key, key.encode())
    assert store.under("a/1") == ["a/1/x", "a/1/y/z"]
    for _ in range(2):
        store.delete_under("a/1")
        store.delete("a/1/x")
    assert (store.under("a"), store.exists("a/12/x"), store.exists("a/1/x")) == (["a/12/x"], True, False)
    for read in (store.get, lambda key: store.download(key, tmp_path / "copy")):
        with pytest.raises(MissingError, match="a/1/x"):
            read("a/1/x")


def test_a_file_of_several_parts_comes_back_whole(store, tmp_path):
    content = np.random.default_rng(0).bytes(PART_BYTES + 1001)
    (tmp_path / "large").write_bytes(content)
    store.put("large", tmp_path / "large")
    store.download("large", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content
    for some in (content, content[:1001], b""):
        store.put("work", some, durable=False)
        assert store.get("work") == some


def test_a_prefix_of_more_keys_than_one_request_takes_is_listed_and_deleted_whole(store):
    keys = [f"many/{number:04}" for number in range(1010)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda key: store.put(key, b"x", durable=False), keys))
    assert store.under("many") == keys
    store.delete_under("many")
    assert store.under("many") == []


def test_a_wrong_password_is_an_outage_and_never_a_missing_object(backing, monkeypatch):
    for name, value in (backing.s3.variables | {"AWS_SECRET_ACCESS_KEY": "mistyped"}).items():
        monkeypatch.setenv(name, value)
    store = Bucket("s3://foveola/probe")
    for use in (store.get, store.exists, store.delete, store.delete_under, lambda key: store.put(key, b"x")):
        with pytest.raises(UnavailableError):
            use("ready")


@pytest.mark.parametrize("key", ["../outside", "/outside", "a//b", ""])
def test_no_key_leaves_the_folder(tmp_path, key):
    with pytest.raises(FoveolaError, match="inside the store"):
        Folder(tmp_path / "store").put(key, b"")


def test_arrays_come_back_exactly_and_damage_is_noticed(tmp_path, single):
    store = Folder(tmp_path)
    save(store, "single", single)
    again = load(store, "single", Single)
    np.testing.assert_array_equal(again.surfaces.rows, single.surfaces.rows, strict=True)
    np.testing.assert_array_equal(again.unusual_shape, single.unusual_shape, strict=True)
    assert again.band.costs.flags.writeable
    stored = bytearray(store.get("single"))
    stored[len(stored) // 2] ^= 1
    for key, stays in (("work/single", False), ("originals/single", True)):
        store.put(key, bytes(stored))
        with pytest.raises(MissingError):
            load(store, key, Single)
        assert store.exists(key) is stays
