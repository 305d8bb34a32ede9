"""A failure cannot be taken for success, and only a real password becomes a credential."""

import pickle
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import CHEAP

from hashmill import BatchError, Engine, ItemError, SettingError, ShapeError

HEADER = bytes(80)
NAN = float("nan")


@pytest.fixture
def stored(cpu: Engine) -> str:
    return cpu.hash_passwords("horse", **CHEAP)


def test_only_ok_is_true(cpu: Engine, stored: str) -> None:
    verdicts = [
        cpu.verify_passwords(stored, "horse"),
        cpu.verify_passwords(stored, "wrong"),
        cpu.verify("bastion", HEADER, difficulty=1e9),
        cpu.audit(stored),
        cpu.verify_passwords("malformed", "horse"),
    ]
    assert verdicts[:4] == ["ok", "mismatch", "low-difficulty", "rehash"]
    assert verdicts[4].startswith("error: ")
    for copy in (verdicts, pickle.loads(pickle.dumps(verdicts))):
        assert list(map(bool, copy)) == [True, False, False, False, False]
    assert f"{verdicts[0]:>3} {verdicts[1]}" == " ok mismatch"


@pytest.mark.parametrize("passwords", [["wrong"], ["horse"], ["horse", "wrong"]])
def test_a_list_of_verdicts_has_no_truth_value(cpu: Engine, stored: str, passwords: list[str]) -> None:
    verdicts = cpu.verify_passwords(stored, passwords)
    for each in (
        verdicts,
        verdicts[:1],
        verdicts.copy(),
        verdicts + verdicts,
        pickle.loads(pickle.dumps(verdicts)),
    ):
        with pytest.raises(TypeError, match="ambiguous"):
            bool(each)
    assert all(verdicts) == ("wrong" not in passwords)


def test_verdicts_keep_their_truth_in_pandas_and_numpy(cpu: Engine, stored: str) -> None:
    users = pd.DataFrame({"typed": ["horse", "wrong"]})
    users["result"] = verdicts = cpu.verify_passwords(stored, users.typed)
    assert verdicts == ["ok", "mismatch"]
    assert [bool(row.result) for row in users.itertuples()] == [True, False]
    assert (users.result == "ok").tolist() == users.result.astype(bool).tolist() == [True, False]
    assert not users.result.all()
    assert not np.all(verdicts)
    assert users.groupby("result").size().to_dict() == {"mismatch": 1, "ok": 1}
    assert users.to_csv(index=False).split() == ["typed,result", "horse,ok", "wrong,mismatch"]


def test_checking_no_items_is_an_error(cpu: Engine) -> None:
    for call in (
        lambda: cpu.verify("bastion", [], []),
        lambda: cpu.verify_passwords([], []),
        lambda: cpu.audit([]),
    ):
        with pytest.raises(ItemError, match="no item"):
            call()


@pytest.mark.parametrize("key", ["difficulty", "target"])
def test_a_threshold_of_none_does_not_pass(cpu: Engine, key: str) -> None:
    verdict = cpu.verify("bastion", HEADER, cpu.hash("bastion", HEADER), **{key: None})
    assert verdict.startswith(f"error: `{key}` is null")


def test_a_failed_item_raises_unless_errors_are_requested(cpu: Engine) -> None:
    for hash_all, good in (
        (lambda *values, **options: cpu.hash_passwords(values, **options, **CHEAP), "horse"),
        (lambda *values, **options: cpu.hash("bastion", values, **options), HEADER),
    ):
        with pytest.raises(BatchError, match="1 of 3 items failed, the first being item 1") as caught:
            hash_all(good, None, good)
        for results in (caught.value.results, hash_all(good, None, good, errors="return")):
            assert list(map(type, results)) == [type(good), ItemError, type(good)]


def test_only_a_real_password_is_hashed(cpu: Engine, stored: str) -> None:
    texts = ["", "NULL", "nan", "!" + "aB3d" * 10, stored, "$2b$12$" + "a" * 53]
    values = [None, NAN, pd.NA, np.ma.masked, *texts, *map(str.encode, texts)]
    first, *errors, last = cpu.hash_passwords(["first", *values, "last"], errors="return", **CHEAP)
    assert list(map(type, errors)) == [ItemError] * len(values)
    assert all(cpu.verify_passwords([first, last], ["first", "last"]))
    for value in (None, NAN, "", b""):
        with pytest.raises(ItemError):
            cpu.hash_passwords(value, **CHEAP)


@pytest.mark.parametrize("pepper", [None, "", b"", NAN], ids=repr)
def test_a_missing_pepper_is_an_error(cpu: Engine, stored: str, pepper: object) -> None:
    with pytest.raises(SettingError, match="pepper is missing"):
        cpu.hash_passwords("horse", pepper=pepper, **CHEAP)
    with pytest.raises(SettingError, match="pepper is missing"):
        cpu.verify_passwords(stored, "horse", pepper=pepper)
    with pytest.raises(ItemError, match="secret"):
        cpu.hash("argon2id", b"horse", salt=bytes(8), secret=pepper, **CHEAP)


@pytest.mark.parametrize("gap", [None, "", NAN], ids=repr)
@pytest.mark.parametrize("column", [list, pd.Series, lambda values: pa.array(values, from_pandas=True)])
def test_a_gap_in_a_column_of_peppers_is_an_error(
    cpu: Engine, stored: str, column: Callable, gap: object
) -> None:
    peppers = column(["key", gap])
    peppered, error = cpu.hash_passwords("horse", pepper=peppers, errors="return", **CHEAP)
    assert isinstance(error, ItemError)
    verdicts = cpu.verify_passwords([peppered, stored], "horse", pepper=peppers)
    assert verdicts == ["ok", f"error: {error}"]


def test_series_with_different_indexes_are_not_paired(cpu: Engine) -> None:
    users = pd.DataFrame({"password": ["b", "a"]})
    users["phc"] = cpu.hash_passwords(users.password, **CHEAP)
    with pytest.raises(ShapeError, match="different indexes"):
        cpu.verify_passwords(users.phc, users.password.sort_values())
    assert cpu.verify_passwords(users.phc, users.password.sort_values().array) == ["mismatch"] * 2
