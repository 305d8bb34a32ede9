"""Items and passwords, from each kind of column."""

import io
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import CHEAP

import hashmill
from hashmill import BatchError, Engine, ItemError, LimitError, SettingError, ShapeError

HEADERS = np.random.default_rng(1).integers(256, size=(5, 80), dtype=np.uint8)
BLOBS = [row.tobytes() for row in HEADERS]

COLUMNS = {
    "tuple": tuple,
    "generator": iter,
    "objects": lambda values: np.array(values, dtype=object),
    "series": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "categories": lambda values: pd.Series(values, dtype="category"),
    "categorical": pd.Categorical,
    "index": pd.Index,
    "extension array": pd.array,
    "arrow": pa.array,
    "slice": lambda values: pa.array(values[-1:] + values)[1:],
    "over arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "chunks": lambda values: pa.chunked_array([values[:1], values[1:]]),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_any_column_will_do(cpu: Engine, column: Callable) -> None:
    hashes = [cpu.hash("bastion", blob) for blob in BLOBS]
    assert cpu.hash("bastion", column(BLOBS)) == hashes
    assert cpu.verify("bastion", column([blob.hex() for blob in BLOBS]), column(hashes)) == ["ok"] * 5
    stored = cpu.hash_passwords(column(["größe", "y"]), **CHEAP)
    peppered = cpu.hash_passwords(column(["y"]), pepper=column(["ab"]), **CHEAP)
    assert cpu.verify_passwords(peppered, "y", pepper=b"ab") == ["ok"]
    answers = cpu.verify_passwords(column([*stored, stored[0]]), column(["größe", "x", None]))
    assert answers == ["ok", "mismatch", "error: `password` is missing"]


def test_rows_of_bytes_give_rows_of_bytes(cpu: Engine) -> None:
    expected = np.frombuffer(b"".join(cpu.hash("bastion", BLOBS)), np.uint8).reshape(5, 32)
    for rows in (
        HEADERS,
        np.asfortranarray(HEADERS),
        np.tile(HEADERS, 2)[:, :80],
        HEADERS[::-1].copy()[::-1],
    ):
        assert np.array_equal(cpu.hash("bastion", rows), expected)
    assert cpu.verify("bastion", HEADERS, expected) == ["ok"] * 5
    assert cpu.hash("bastion", HEADERS[0]) == expected[0].tobytes()
    mutable = [bytearray(BLOBS[0]), memoryview(BLOBS[1]), HEADERS[2]]
    assert cpu.hash("bastion", mutable) == [row.tobytes() for row in expected[:3]]
    assert cpu.hash("bastion", HEADERS[:0]).shape == (0, 32)
    assert cpu.hash("argon2id", HEADERS, salt=bytes(8), length=20, **CHEAP).shape == (5, 20)
    assert cpu.hash("cn/upx2", HEADERS[:1, :0]).tobytes() == cpu.hash("cn/upx2", b"")


def test_a_bad_item_spoils_no_other(cpu: Engine) -> None:
    bad = [b"short", None, float("nan"), "zz", 7, True, [1], "\ud800", bytes(2 << 20)]
    first, *errors, last = cpu.hash("bastion", [BLOBS[0], *bad, BLOBS[1]], errors="return")
    assert [first, last] == cpu.hash("bastion", BLOBS[:2])
    assert [type(error) for error in errors] == [ItemError] * len(bad)
    assert str(errors[0]) == "a bastion header has 80 bytes, not 5"
    with pytest.raises(ItemError, match="80 bytes"):
        cpu.hash("bastion", b"short")
    with pytest.raises(BatchError, match=r"1 of 2 items failed, the first being item 1: .* height") as caught:
        cpu.hash("cn/r", HEADERS[:2], height=[7, None])
    assert caught.value.results[0] == cpu.hash("cn/r", BLOBS[0], height=7)


def test_answers_keep_their_places_over_many_batches(cpu: Engine) -> None:
    count, stored = (1 << 19) + 5000, cpu.hash_passwords("a", **CHEAP)
    hashes = [None if place % 1001 == 0 else stored for place in range(count)]
    answers = cpu.audit(hashes, **CHEAP)
    assert [place for place, answer in enumerate(answers) if answer != "ok"] == list(range(0, count, 1001))
    headers = np.zeros((count, 20), np.uint32)
    headers[:, 19] = np.arange(count)
    found = cpu.hash("bastion", headers.view(np.uint8))
    claimed = [None if place % 1001 == 0 else row.tobytes() for place, row in enumerate(found[:150_000])]
    answers = cpu.verify("bastion", headers.view(np.uint8)[:150_000], claimed, progress=lambda *_: None)
    assert [place for place, answer in enumerate(answers) if answer != "ok"] == list(range(0, 150_000, 1001))
    for place in (0, (1 << 19) - 1, 1 << 19, count - 1):
        assert found[place].tobytes() == cpu.hash("bastion", headers[place].tobytes())


def test_a_log_of_shares(cpu: Engine) -> None:
    blob = BLOBS[0]
    hash = cpu.hash("cn/upx2", blob)
    reached = hashmill.difficulty("cn/upx2", hash)
    lines = [(hash, reached), (hash, reached + 1), (hash[::-1], 1), (hash, "")]
    text = "".join(f"cn/upx2,{blob.hex()},{claimed.hex()},{difficulty}\n" for claimed, difficulty in lines)
    log = pd.read_csv(io.StringIO("algo,input,hash,difficulty\n" + text))
    for difficulties in (log.difficulty, log.difficulty.astype("Int64"), log.difficulty.to_numpy()):
        answers = cpu.verify(log.algo, log.input, log.hash, difficulty=difficulties)
        assert answers[:3] == ["ok", "low-difficulty", "mismatch"]
        assert answers[3].startswith("error: `difficulty` is null")
    assert cpu.verify("cn/upx2", blob, target="ffffffff") == "ok"
    assert cpu.verify("cn/upx2", [blob])[0].startswith("error: there is no `hash`")


def test_a_search_finds_what_hashing_does(engine: Engine) -> None:
    blobs = [BLOBS[0][:39] + nonce.to_bytes(4, "little") + BLOBS[0][43:] for nonce in range(100, 164)]
    hashes = enumerate(Engine("cpu").hash("argon2/ninja", blobs), 100)
    expected = [(nonce, hash) for nonce, hash in hashes if hashmill.difficulty("argon2/ninja", hash) >= 4]
    assert len(expected) > 4
    assert engine.search("argon2/ninja", BLOBS[0], difficulty=4, start=100, count=64) == expected


def test_a_search_ends_when_it_has_enough(cpu: Engine) -> None:
    hits = cpu.search("bastion", BLOBS[0].hex(), difficulty=2**-24, max_hits=3)
    assert [hashmill.difficulty("bastion", hit.hash) >= 2**-24 for hit in hits] == [True] * 3


def test_passwords_are_salted_peppered_and_audited(cpu: Engine) -> None:
    one, two = cpu.hash_passwords(["same", "same"], pepper="pepper", prefix="django", **CHEAP)
    assert one != two
    assert one.startswith("argon2$argon2id$v=19$m=64,t=1,p=1$")
    assert cpu.verify_passwords([one, two.encode()], b"same", pepper=b"pepper") == ["ok", "ok"]
    assert cpu.verify_passwords(one, "same") == "mismatch"
    assert cpu.verify_passwords(cpu.hash_passwords(b"\xff\0", **CHEAP), [b"\xff\0", b"\xff"]) == [
        "ok",
        "mismatch",
    ]
    bcrypt = "$2b$12$" + "a" * 53
    assert cpu.verify_passwords(bcrypt, "same") == "error: the stored hash is of bcrypt, not of Argon2"
    assert cpu.audit([one, bcrypt, "!" + "aB3d" * 10]) == ["rehash", "rehash", "disabled"]
    assert cpu.audit(one, m=32, t=1, p=1) == "ok"


def test_doubtful_passwords_are_refused_and_never_quoted(cpu: Engine) -> None:
    stored = cpu.hash_passwords("hunter2", **CHEAP)
    errors = cpu.hash_passwords(
        ["hunter2\ud800", "hunter2\ufffd", stored, 1234, None], errors="return", **CHEAP
    )
    assert [type(error) for error in errors] == [ItemError] * 5
    swapped = cpu.verify_passwords(["hunter2"], [stored])
    assert swapped[0].startswith("error")
    assert "hunter2" not in repr(errors + swapped)


def test_limits_come_before_memory(cpu: Engine) -> None:
    stored = cpu.hash_passwords("a", **CHEAP)
    greedy, good = cpu.verify_passwords([stored.replace("m=64", "m=67108864"), stored], "a")
    assert (good, str(greedy).endswith("max_argon2_memory raises it")) == ("ok", True)
    with pytest.raises(LimitError):
        Engine("cpu", max_argon2_memory=1024).hash_passwords("a", **CHEAP)


MASKED = np.ma.masked_array(HEADERS, np.arange(400).reshape(5, 80) == 7)
REFUSALS = [
    (lambda e: e.hash("sha256", BLOBS), SettingError, "unknown algorithm"),
    (lambda e: e.hash("cn/0", BLOBS, hieght=1), TypeError, "hieght"),
    (lambda e: e.hash("cn/0", HEADERS.astype(int)), TypeError, "rows of uint8"),
    (lambda e: e.hash("cn/0", np.array([b"ab\0", b"abc"])), TypeError, "NULs at the end"),
    (lambda e: e.hash("cn/0", pd.DataFrame({"input": BLOBS})), TypeError, "not a DataFrame"),
    (lambda e: e.hash("bastion", MASKED[0]), TypeError, "must have no masked values"),
    (lambda e: e.hash("bastion", MASKED), TypeError, "with no masked values"),
    (lambda e: e.hash("bastion", list(MASKED)), BatchError, "1 of 5 items failed"),
    (lambda e: e.hash("cn/0", BLOBS, errors="ignore"), SettingError, "errors must be"),
    (lambda e: e.hash("cn/0", set(BLOBS)), TypeError, "not a set"),
    (lambda e: e.verify("cn/0", BLOBS, BLOBS[:4]), ShapeError, "5 values for `input`, but 4 for `hash`"),
    (lambda e: e.hash_passwords(["a"], m=1), SettingError, "m must be at least"),
    (lambda e: e.hash_passwords(["a"], t=-1), SettingError, "t must be from"),
    (lambda e: e.hash_passwords(["a"], prefix="rails"), SettingError, "django"),
    (lambda e: e.search("argon2id", BLOBS[0], difficulty=1), SettingError, "not a proof of work"),
    (lambda e: e.search("cn/0", BLOBS[0]), TypeError, "difficulty or a target"),
    (lambda e: e.search("cn/0", BLOBS, difficulty=1), ShapeError, "not a column"),
    (lambda e: e.search("cn/0", BLOBS[0], difficulty=0), ItemError, "difficulty is zero"),
    (lambda e: e.search("cn/0", BLOBS[0], difficulty=1, start=1, count=1 << 32), ItemError, "pass 2\\^32"),
    (lambda e: e.hash("cn/0", BLOBS, progress="yes"), TypeError, "progress"),
]


@pytest.mark.parametrize(("call", "kind", "words"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_arguments_are_named(cpu: Engine, call: Callable, kind: type, words: str) -> None:
    with pytest.raises(kind, match=words):
        call(cpu)
