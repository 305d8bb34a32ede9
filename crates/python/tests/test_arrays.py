"""Arrays of every form, openings, and what is refused."""

import gc
import json
import pickle
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY, matrix

import hashmill
from hashmill import (
    Engine,
    InputError,
    MismatchError,
    OutsideFieldError,
    SettingError,
    ShapeError,
    verify_opening,
)

P = hashmill.MODULI["risc0"]


def packed(cells: np.ndarray) -> np.ndarray:
    """The cells as a field of records, whose strides are not whole cells."""
    records = np.zeros(cells.shape, [("tag", "u1"), ("value", "<u4")])
    records["value"] = cells
    return records["value"]


def misaligned(cells: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"\0" + cells.tobytes(), cells.dtype, offset=1).reshape(cells.shape)


FORMS = {
    **{
        kind: lambda cells, kind=kind: cells.astype(kind)
        for kind in ("i1", "u1", ">i2", "u2", "i4", ">u4", "i8", ">u8")
    },
    "Fortran": np.asfortranarray,
    "gaps": lambda cells: cells.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "backward": lambda cells: cells[::-1, ::-1].copy()[::-1, ::-1],
    "packed": packed,
    "misaligned": misaligned,
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "partly nullable": lambda cells: pd.DataFrame(cells).astype({1: "Int64", 2: "uint8[pyarrow]"}),
    "unmasked": np.ma.masked_array,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_an_array_changes_no_result(cpu: Engine, form: Callable) -> None:
    cells = matrix(16, 4) % 128
    given = form(cells)
    assert cpu.commit(given).open(3) == cpu.commit(cells).open(3)
    for job in (
        cpu.ntt,
        cpu.lde,
        cpu.prefix_sum,
        cpu.prefix_product,
        lambda x: cpu.divide(x, [1, 2, 3, 4])[0],
    ):
        assert np.array_equal(job(given), job(cells))
    assert np.array_equal(np.asarray(given), cells)


def test_odd_shapes(cpu: Engine, tmp_path: Path) -> None:
    cells = matrix(8, 1)
    assert cpu.commit(cells[:, 0]).open(1) == cpu.commit(cells).open(1)
    assert cpu.lde(cells[:, 0]).shape == (16,)
    wide = np.broadcast_to(cells, (8, 5))
    assert np.array_equal(cpu.ntt(wide), cpu.ntt(wide.copy()))
    assert np.array_equal(cpu.commit(cells > P // 2).root, cpu.commit((cells > P // 2) + 0).root)
    assert cpu.lde(np.zeros((4, 0), int)).shape == (8, 0)
    assert cpu.lde(np.asfortranarray(matrix(4, 3))).flags.f_contiguous
    np.save(tmp_path / "cells.npy", cells)
    assert np.array_equal(cpu.ntt(np.load(tmp_path / "cells.npy", mmap_mode="r")), cpu.ntt(cells))


@pytest.mark.parametrize("montgomery", [False, True])
@pytest.mark.parametrize("instance", ["risc0", "babybear16", "babybear24", "koalabear16", "koalabear24"])
def test_openings_verify_and_forged_ones_do_not(cpu: Engine, instance: str, montgomery: bool) -> None:
    rows = 32 if instance == "risc0" else 21
    cells = matrix(rows, 5, instance)
    tree = cpu.commit(cells, instance=instance, montgomery=montgomery)

    def verify(opening: object, columns: int = 5) -> bool:
        return verify_opening(opening, tree.root, rows, columns, instance=instance, montgomery=montgomery)

    for opening in tree.open_many(np.arange(rows)):
        assert np.array_equal(opening.values, cells[opening.row])
        assert verify(pickle.loads(pickle.dumps(opening)))
    claim = json.loads(json.dumps(tree.open(5).to_dict()))
    assert verify(claim)
    for change in ({"row": 4}, {"values": claim["values"][::-1]}, {"path": claim["path"][::-1]}):
        with pytest.raises(MismatchError):
            verify(claim | change)
    for change in ({"row": rows}, {"values": [*claim["values"], 0]}, {"path": claim["path"][1:]}):
        with pytest.raises(ShapeError):
            verify(claim | change)
    aliased = np.array(claim["path"]) + hashmill.MODULI[instance]
    with pytest.raises(OutsideFieldError, match="in the path"):
        verify(claim | {"path": aliased})


@pytest.mark.parametrize("key", ["row", "values", "path"])
@pytest.mark.parametrize(
    "value",
    [None, "text", 1.5, True, {}, [None], [[0] * 8, [0] * 7], [[0] * 8, None], [[1 << 70] * 8] * 2],
    ids=repr,
)
def test_a_malformed_opening_is_an_input_error(cpu: Engine, key: str, value: object) -> None:
    tree = cpu.commit(matrix(4, 3))
    with pytest.raises(InputError):
        verify_opening(tree.open(1).to_dict() | {key: value}, tree.root, 4, 3)


def test_the_program_s_openings_and_a_tree_of_one_row(cpu: Engine) -> None:
    claim = json.loads((REPOSITORY / "crates/cli/tests/files/0.1.0/opening.json").read_text())
    assert verify_opening(claim, claim["root"], 1 << len(claim["path"]), len(claim["values"]))
    tree = cpu.commit([[1, 2, 3]])
    assert verify_opening(tree.open(0).to_dict(), tree.root, 1, 3)


def test_a_tree_keeps_its_array_and_notices_a_change(cpu: Engine) -> None:
    tree = cpu.commit(matrix(1024, 64))
    gc.collect()
    assert np.array_equal(tree.open(7).values, matrix(1024, 64)[7])
    cells = matrix(8, 3)
    tree = cpu.commit(cells)
    for change in (1, 1 << 31):
        cells[2, 1] ^= change
        with pytest.raises(MismatchError, match="row 2 of the array has changed"):
            tree.open_many([5, 2])
    assert tree.open_many([]) == []


def test_a_tree_notices_that_its_array_was_resized(cpu: Engine) -> None:
    cells = matrix(1024, 64).copy()
    tree = cpu.commit(cells)
    cells.resize((2, 64), refcheck=False)
    with pytest.raises(MismatchError, match=r"shape is \[2, 64\], not \[1024, 64\]"):
        tree.open(1000)


SCANS = {
    "sum": Engine.prefix_sum,
    "product": Engine.prefix_product,
    "divide": lambda engine, array, **options: engine.divide(array, [1, 2, 3, 4], **options),
}


@pytest.mark.parametrize("montgomery", [False, True])
@pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)
def test_a_failed_scan_in_place_leaves_its_input_unchanged(
    engine: Engine, scan: Callable, montgomery: bool
) -> None:
    """The bad word is in the middle of several chunks, whichever end a scan starts from."""
    cells = matrix(1 << 18, 4)
    cells[1 << 17, 2] = P
    on_device = [] if engine.devices[0].startswith("cpu") else [engine.to_device(cells)]
    for array in (cells.copy(), *on_device):
        with pytest.raises(OutsideFieldError, match=f"row {1 << 17}, column 2: {P} "):
            scan(engine, array, in_place=True, montgomery=montgomery)
        assert np.array_equal(array, cells)


def test_a_host_array_is_scanned_in_place_by_a_named_device(gpu: Engine, cpu: Engine) -> None:
    cells = matrix(64, 4)
    expected = cpu.prefix_product(cells)
    gpu.prefix_product(cells, in_place=True)
    assert np.array_equal(cells, expected)


def test_a_commitment_to_the_extension(engine: Engine) -> None:
    cells = matrix(64, 9)
    extension = engine.lde(cells, 4, "babybear16", bit_reversed=True)
    tree = engine.commit(cells, "babybear16", blowup=4)
    assert (tree.rows, tree.columns) == (256, 9)
    assert tree.open(200) == engine.commit(extension, "babybear16").open(200)


def test_results_go_where_the_caller_says(cpu: Engine) -> None:
    cells = matrix(8, 4)
    for out in (np.zeros((16, 4), np.uint32), np.zeros((16, 4), np.int32, order="F")):
        assert cpu.lde(cells, out=out) is out
        assert np.array_equal(out, cpu.lde(cells))
    for job in (cpu.prefix_sum, cpu.prefix_product, lambda x, **how: cpu.divide(x, [9, 8, 7, 6], **how)[0]):
        own = cells.copy()
        result = job(own, in_place=True)
        assert np.shares_memory(result, own)
        assert np.array_equal(result, job(cells))


def test_arrays_that_stay_on_a_device(gpu: Engine, cpu: Engine) -> None:
    cells = matrix(64, 4)
    resident = gpu.to_device(cells.astype(np.int64))
    extension = gpu.lde(resident, bit_reversed=True)
    assert (extension.shape, extension.device) == ((128, 4), gpu.devices[0])
    assert np.array_equal(extension, cpu.lde(cells, bit_reversed=True))
    assert gpu.commit(extension).open(99) == cpu.commit(cells, blowup=2).open(99)
    assert gpu.commit(resident, blowup=2).open(99) == cpu.commit(cells, blowup=2).open(99)
    by_columns = gpu.to_device(np.asfortranarray(cells))
    assert np.array_equal(gpu.prefix_product(by_columns), cpu.prefix_product(cells))
    assert gpu.prefix_product(resident, in_place=True) is resident
    assert np.array_equal(resident, cpu.prefix_product(cells))

    cells[37, 2] = P
    unchecked = gpu.prefix_sum(gpu.to_device(cells), in_place=True, check=False)
    assert np.array_equal(unchecked, cpu.prefix_sum(cells % P))
    for job in (gpu.commit, gpu.lde, gpu.prefix_sum, lambda x: gpu.prefix_product(x, in_place=True)):
        with pytest.raises(OutsideFieldError, match=f"row 37, column 2: {P} "):
            job(gpu.to_device(cells))
    with pytest.raises(OutsideFieldError, match="row 1, column 0: 4294967296 "):
        gpu.to_device([0, 1 << 32])
    assert gpu.failures == {}


@pytest.mark.parametrize("value", [-1, P, 1 << 32, -(1 << 40)])
def test_a_value_outside_the_field_is_named(cpu: Engine, value: int) -> None:
    cells = matrix(8, 4).astype(np.int64)
    cells[5, 3] = value
    for job in (cpu.commit, cpu.hash_rows, cpu.ntt, cpu.prefix_sum, cpu.prefix_product):
        with pytest.raises(OutsideFieldError, match=f"^row 5, column 3: {value} ") as caught:
            job(cells)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.row, error.column, error.value) == (5, 3, value)


CELLS = matrix(8, 4)
REFUSALS = [
    (lambda e: e.commit(CELLS / 2), TypeError, "integers, not float64"),
    (lambda e: e.commit(np.ma.masked_less(CELLS, P)), TypeError, "masked"),
    (lambda e: e.commit(list(np.ma.masked_less(CELLS, P))), TypeError, "masked"),
    (lambda e: e.prefix_sum(np.ma.masked_less(CELLS, P), in_place=True), TypeError, "masked"),
    (lambda e: e.ntt(CELLS, out=np.ma.masked_less(CELLS, P)), TypeError, "masked"),
    (lambda e: e.commit(bytearray(CELLS)), TypeError, "untyped bytes"),
    (lambda e: e.commit(memoryview(CELLS.tobytes())), TypeError, "untyped bytes"),
    (lambda e: e.hash_rows([bytearray(row) for row in CELLS]), TypeError, "untyped bytes"),
    (lambda e: e.commit(pd.Series([1, None], dtype="Int64")), TypeError, "missing values"),
    (lambda e: e.commit([[1, 2], [3]]), ShapeError, "equal lengths"),
    (lambda e: e.commit(CELLS[:6]), ShapeError, "power of two"),
    (lambda e: e.commit([]), ShapeError, "not 0"),
    (lambda e: e.commit(CELLS[None]), ShapeError, "1 or 2 dimensions"),
    (lambda e: e.commit(CELLS, "babybear"), SettingError, "choose from risc0"),
    (lambda e: e.commit(CELLS, shift=3), SettingError, "only with a blowup"),
    (lambda e: e.commit(CELLS).open(8), ShapeError, "no row 8"),
    (lambda e: e.commit(CELLS).open(-1), SettingError, "row's number"),
    (lambda e: e.lde(CELLS, 3), ShapeError, "blow-up"),
    (lambda e: e.lde(CELLS, 1 << 40), ShapeError, "at most 2\\^27 rows"),
    (lambda e: e.lde(CELLS, 2.0), TypeError, "blowup must be an integer"),
    (lambda e: e.lde(np.broadcast_to(1, (1, 1 << 30)), 1 << 20), MemoryError, "out of memory"),
    (lambda e: e.ntt(CELLS, shift=0), SettingError, "zero"),
    (lambda e: e.ntt(CELLS, out=CELLS), ShapeError, "overlaps"),
    (lambda e: e.ntt(CELLS, out=CELLS[:4].copy()), ShapeError, "shape"),
    (lambda e: e.ntt(CELLS, out=CELLS.astype(np.int64)), TypeError, "uint32"),
    (lambda e: e.ntt(CELLS, out=CELLS.repeat(2, 0)[::2]), ShapeError, "C or Fortran"),
    (lambda e: e.ntt(CELLS, out=np.frombuffer(bytes(128), "u4").reshape(8, 4)), TypeError, "writable"),
    (lambda e: e.prefix_sum(CELLS[:, :3]), ShapeError, "n, 4"),
    (lambda e: e.prefix_sum(CELLS.tolist(), in_place=True), TypeError, "list"),
    (lambda e: e.prefix_sum(CELLS.copy()[::2], in_place=True), ShapeError, "without gaps"),
    (lambda e: e.divide(CELLS, [1, 2, 3]), SettingError, "z must be"),
    (lambda e: e.divide(CELLS, [1, 2, 3, P]), SettingError, "z must be"),
    (lambda e: e.fold(CELLS), ShapeError, "must be 8"),
    (lambda e: e.to_device(CELLS), SettingError, "no device"),
    (lambda _: Engine("gpu"), SettingError, "unknown device"),
    (lambda _: Engine("cuda:99"), hashmill.DeviceError, "CUDA"),
    (lambda _: Engine(threads=0), SettingError, "threads"),
    (lambda _: Engine(settings={"batch": 0}), SettingError, "batch"),
]


@pytest.mark.parametrize(("call", "kind", "words"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_arguments_are_named(cpu: Engine, call: Callable, kind: type, words: str) -> None:
    with pytest.raises(kind, match=words):
        call(cpu)
