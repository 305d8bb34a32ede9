"""`hashmill.ray` on a real cluster of two nodes on this machine.

Ray looks for its own address and for a cloud's metadata, so these run only where there is no network but
loopback. `.ci/ray` arranges that.
"""

import os
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from cluster import has_only_loopback, two_nodes
from support import CHEAP, matrix, run_examples

from hashmill import Engine, MismatchError, OutsideFieldError, SettingError, ShapeError, verify_opening

if not has_only_loopback():
    pytest.skip("Ray runs only in a network namespace with nothing but loopback", allow_module_level=True)
ray = pytest.importorskip("ray")

import hashmill.ray  # noqa: E402
from hashmill.ray import Column, Workers  # noqa: E402

ON_CPU = Workers(gpus=False)


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[Any]:
    # Ray takes a node's word for its GPUs.
    with two_nodes(num_gpus=1) as started:
        yield started


def by_id(dataset: Any) -> list[dict]:
    return sorted(dataset.take_all(), key=lambda row: row["id"])


def test_items(cpu: Engine) -> None:
    blobs = [bytes([number]) * (5 if number == 3 else 80) for number in range(20)]
    rows = [{"id": number, "input": blob, "difficulty": 2.0**-32} for number, blob in enumerate(blobs)]
    hashed = hashmill.ray.hash(
        ray.data.from_items(rows, override_num_blocks=4), "bastion", errors="return", workers=ON_CPU
    )
    found = by_id(hashmill.ray.verify(hashed, "bastion", difficulty=Column("difficulty"), workers=ON_CPU))
    hashes = [
        each if isinstance(each, bytes) else None for each in cpu.hash("bastion", blobs, errors="return")
    ]
    assert [row["hash"] for row in found] == hashes
    assert [row["ok"] for row in found] == [number != 3 for number in range(20)]
    assert [row["reason"] or "ok" for row in found] == cpu.verify(
        "bastion", blobs, hashes, difficulty=2.0**-32
    )
    assert [row["error"] for row in found if row["error"]] == ["a bastion header has 80 bytes, not 5"]
    with pytest.raises(SettingError, match="unknown algorithm"):
        hashmill.ray.hash(hashed, "md5")


def test_passwords(cpu: Engine) -> None:
    passwords = ["größe", None, "", "hunter2"]
    users = ray.data.from_items([{"id": id, "password": each} for id, each in enumerate(passwords)])
    stored = by_id(
        hashmill.ray.hash_passwords(users, pepper="salt", errors="return", workers=ON_CPU, **CHEAP)
    )
    assert set(stored[0]) == {"id", "phc", "error"}
    logins = ray.data.from_items([row | {"password": "größe"} for row in stored])
    checked = hashmill.ray.verify_passwords(logins, pepper="salt", workers=ON_CPU)
    found = by_id(hashmill.ray.audit(checked, output="is_strong", reason="advice"))
    assert [row["ok"] for row in found] == [True, False, False, False]
    assert [str(row["reason"])[:5] for row in found] == ["None", "error", "error", "misma"]
    assert [row["advice"] for row in found] == cpu.audit([row["phc"] for row in stored])
    assert "password" not in found[0]
    with pytest.raises(ray.exceptions.RayTaskError, match="a row has no hash"):
        hashmill.ray.hash_passwords(users, workers=ON_CPU, **CHEAP).take_all()
    with pytest.raises(SettingError, match="pepper is missing"):
        hashmill.ray.verify_passwords(logins, pepper=None)


@pytest.mark.parametrize("workers", [ON_CPU, Workers(gpus=True)], ids=["tasks", "actors"])
def test_ray_records_no_secret(workers: Workers) -> None:
    from ray.data._internal.metadata_exporter import sanitize_for_struct

    rows, secret = ray.data.from_items([{"password": "a", "phc": "b", "input": "00"}]), "5ec2e7"
    for dataset in (
        hashmill.ray.hash_passwords(rows, pepper=secret, workers=workers),
        hashmill.ray.verify_passwords(rows, pepper=secret, workers=workers),
        hashmill.ray.hash(rows, "argon2id", secret=secret, salt=bytes(8), workers=workers, **CHEAP),
    ):
        arguments = dataset._logical_plan.dag._get_args()
        jobs = [value[0] for key, value in arguments.items() if key.endswith("constructor_args") and value]
        assert len(jobs) == workers.gpus
        assert secret not in repr([dataset, arguments, sanitize_for_struct(arguments), *map(vars, jobs)])


def test_the_manual_s_example(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    # These nodes only claim to have GPUs.
    monkeypatch.setattr(hashmill.ray._workers, "gpus_in_cluster", lambda: 0)
    assert run_examples("ray") == 7


def test_each_worker_has_one_engine_and_its_own_gpu() -> None:
    def step(engine: Engine, batch: Any) -> dict:
        time.sleep(0.3)
        node, gpu = ray.get_runtime_context().get_node_id(), os.environ["CUDA_VISIBLE_DEVICES"]
        return {"gpu": [f"{node}/{gpu}"], "engine": [f"{os.getpid()}/{id(engine)}"]}

    blocks = ray.data.range(40, override_num_blocks=40)
    rows = hashmill.ray._workers.map_batches(blocks, step, Workers(device="cpu"), gpu_batch=1).take_all()
    pairs = {(row["gpu"], row["engine"]) for row in rows}
    assert len(pairs) == len({gpu for gpu, _ in pairs}) == len({engine for _, engine in pairs}) == 2


def in_files(cells: np.ndarray, cuts: list[int], folder: Path) -> list[Path]:
    parts = np.split(cells, cuts)
    paths = [folder / f"{number}.npy" for number in range(len(parts))]
    for number, (path, part) in enumerate(zip(paths, parts, strict=True)):
        np.save(
            path, np.asfortranarray(part, ">u8" if part.itemsize == 8 else np.int64) if number % 2 else part
        )
    return paths


@pytest.mark.parametrize(
    ("instance", "rows", "cuts"),
    [
        ("risc0", 256, [3, 3, 100, 128]),
        ("koalabear16", 75, [64, 73]),
        ("babybear24", 1, []),
        ("goldilocks12", 11, [3]),
        ("goldilocks-blake3", 75, [64, 73]),
    ],
)
def test_a_commit_over_files_is_one_machine_s(
    cpu: Engine, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, instance: str, rows: int, cuts: list[int]
) -> None:
    monkeypatch.setattr(hashmill.ray._commit, "_PIECE_CELLS", 1000)
    cells = matrix(rows, 7, instance)
    tree = hashmill.ray.commit(in_files(cells, cuts, tmp_path), instance, workers=ON_CPU)
    expected = cpu.commit(cells, instance)
    assert np.array_equal(tree.root, expected.root)
    assert pickle.loads(pickle.dumps(tree)).open_many(range(rows)) == expected.open_many(range(rows))
    assert verify_opening(tree.open(rows - 1), tree.root, tree.rows, tree.columns, instance)


def test_bad_and_changed_files_are_named(tmp_path: Path) -> None:
    cells = matrix(16, 3)
    paths = in_files(cells, [5], tmp_path)
    tree = hashmill.ray.commit(paths, workers=ON_CPU)
    with pytest.raises(ShapeError, match="power of two"):
        hashmill.ray.commit(paths[:1])
    np.save(paths[1], cells[5:] ^ 1)
    with pytest.raises(MismatchError, match=r"1\.npy has changed"):
        tree.open(9)
    np.save(paths[1], cells[5:, :2])
    with pytest.raises(ShapeError, match=r"1\.npy has 2 columns"):
        hashmill.ray.commit(paths)
    cells[9, 1] = 1 << 31
    with pytest.raises(OutsideFieldError, match=r"1\.npy: row 4, column 1: 2147483648 "):
        hashmill.ray.commit(in_files(cells, [5], tmp_path), workers=ON_CPU)


@pytest.mark.parametrize("workers", [ON_CPU, Workers(device="cpu", batch_size=4)], ids=["tasks", "actors"])
def test_a_node_dies_in_mid_job(cpu: Engine, cluster: Any, workers: Workers) -> None:
    count, setting = 160, {"salt": bytes(8), "m": 1 << 15, "t": 2, "p": 1}
    victim = next(iter(cluster.worker_nodes), None) or cluster.add_node(num_cpus=1, num_gpus=1)

    def with_input(batch: dict) -> dict:
        return {"id": batch["id"], "input": [f"{number:04x}" for number in batch["id"]]}

    def with_node(batch: Any) -> Any:
        return batch.append_column("node", [[ray.get_runtime_context().get_node_id()] * len(batch)])

    blocks = ray.data.range(count, override_num_blocks=count // 4).map_batches(with_input)
    hashed = hashmill.ray.hash(blocks, "argon2id", workers=workers, **setting)
    rows, done_at_kill = [], None
    for batch in hashed.map_batches(with_node, batch_format="pyarrow").iter_batches(
        batch_size=None, batch_format="pyarrow", prefetch_batches=0
    ):
        rows += batch.to_pylist()
        if done_at_kill is None and rows[-1]["node"] == victim.node_id:
            cluster.remove_node(victim, allow_graceful=False)
            done_at_kill = len(rows)
    assert done_at_kill is not None
    assert done_at_kill < count // 2
    rows.sort(key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(range(count))
    assert [row["hash"] for row in rows] == cpu.hash("argon2id", [row["input"] for row in rows], **setting)
