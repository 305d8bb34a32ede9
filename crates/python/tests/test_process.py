"""Threads, signals, progress and forks."""

import itertools
import pickle
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import CHEAP, first_device, matrix, output_of, start_python

from hashmill import Engine, OutsideFieldError


def test_threads_share_an_engine(engine: Engine, cpu: Engine) -> None:
    def work(engine: Engine, number: int) -> tuple:
        cells = matrix(256, 4) // (number + 1)
        hashes = engine.hash("argon2/ninja", [bytes([number]) * 20] * 3)
        return hashes, engine.commit(cells).open(number), engine.prefix_product(cells).tolist()

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(work, itertools.repeat(engine), range(48)))
    assert found == [work(cpu, number) for number in range(48)]


def test_python_goes_on_during_a_job(cpu: Engine) -> None:
    """The search ends only when this thread, which needs the GIL for that, tells it to."""
    has_begun, must_end = threading.Event(), threading.Event()

    def watch(done: int, _: int) -> None:
        if done:
            has_begun.set()
        if must_end.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(cpu.search, "cn-pico", bytes(76), difficulty=1 << 60, progress=watch)
        assert has_begun.wait(60)
        assert cpu.verify_passwords(cpu.hash_passwords("a", **CHEAP), "a") == "ok"
        must_end.set()
        assert isinstance(search.exception(), InterruptedError)


# Each would take minutes at the least.
LONG_CALLS = {
    "search": "engine.search('cn/0', bytes(76), difficulty=1 << 60)",
    "batch": "engine.hash('cn-heavy/0', [b''] * 1_000_000)",
    "one hash": "PasswordHasher(time_cost=1000).hash('a')",
    "commit": "engine.commit(np.broadcast_to(np.uint32(1), (1 << 18, 1 << 16)))",
    "compiler": "hashmill.Engine(sys.argv[1]).search('cn/upx2', bytes(76), difficulty=1 << 60)",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name: str, tmp_path: object, monkeypatch: pytest.MonkeyPatch) -> None:
    """How soon is measured by bench.py."""
    script = f"""
        import os, signal, sys, numpy as np, hashmill
        from hashmill.argon2 import PasswordHasher
        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine = hashmill.Engine("cpu")
        try:
            print("calling")
            {LONG_CALLS[name]}
        except KeyboardInterrupt:
            print("interrupted", engine.hash("bastion", bytes(80)).hex())
    """
    monkeypatch.setenv("HASHMILL_CACHE", str(tmp_path))
    with start_python(script, first_device() if name == "compiler" else "") as process:
        try:
            assert process.stdout.readline() == "calling\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            out, errors = process.communicate(timeout=100)
        finally:
            process.kill()
    assert (out, process.returncode) == (
        f"interrupted {Engine('cpu').hash('bastion', bytes(80)).hex()}\n",
        0,
    ), errors


# One thread takes this in several pieces.
LARGE = matrix(1 << 18, 40)
WATCHED = {
    "passwords": (lambda e, **how: e.audit([None] * 3, **how), 3),
    "hashes": (lambda e, **how: e.hash("bastion", np.ones((300_000, 80), np.uint8), **how), 300_000),
    "search": (lambda e, **how: e.search("cn/upx2", bytes(76), difficulty=9, count=500, **how), 500),
    "commit": (lambda e, **how: e.commit(LARGE, **how).open(5000).path, 1 << 18),
    "extension": (lambda e, **how: e.commit(LARGE, blowup=2, **how).open(99).path, 1 << 18),
    "small": (lambda e, **how: e.commit(matrix(64, 40), blowup=2, **how).open(99).path, 64),
    "rows": (lambda e, **how: e.lde(LARGE, **how), 40),
    "columns": (lambda e, **how: e.ntt(np.asfortranarray(LARGE), **how), 40),
}


@pytest.mark.parametrize(("call", "total"), WATCHED.values(), ids=WATCHED)
def test_progress_counts_up_and_changes_no_result(call: Callable, total: int) -> None:
    cpu, reports, threads = Engine("cpu", threads=1), [], set()

    def watch(done: int, of: int) -> None:
        reports.append((done, of))
        threads.add(threading.current_thread())

    assert np.array_equal(call(cpu, progress=watch), call(cpu))
    assert (reports[0], reports[-1], reports) == ((0, total), (total, total), sorted(reports))
    assert threads == {threading.current_thread()}


def test_progress_on_standard_error_and_errors_in_later_parts(
    cpu: Engine, capsys: pytest.CaptureFixture
) -> None:
    cpu.hash("bastion", [bytes(80)] * 1000, progress=True)
    assert "100%  1,000 of 1,000" in capsys.readouterr().err
    cells = LARGE.copy()
    cells[3, 37] = 1 << 31
    with pytest.raises(OutsideFieldError, match="row 3, column 37"):
        Engine("cpu", threads=1).lde(cells, progress=True)


def test_an_engine_is_pickled_as_its_arguments() -> None:
    engine = pickle.loads(pickle.dumps(Engine("cpu:scalar", threads=1, max_argon2_tag=8)))
    assert (engine.devices, engine.threads) == (["cpu:scalar"], 1)
    assert repr(engine) == "Engine(devices='cpu:scalar', threads=1, max_argon2_tag=8)"


def test_children_forked_in_the_middle_of_jobs_work() -> None:
    """The parent's threads are inside the engine at each fork, and some wait for its scratch memory."""
    script = """
        import multiprocessing, threading, numpy as np, hashmill
        from hashmill.argon2 import PasswordHasher
        engine, hasher = hashmill.Engine("cpu", max_memory=3 << 20), PasswordHasher(1, 4096, 4)
        cells, is_over = np.arange(1 << 16).reshape(-1, 16), threading.Event()

        def work():
            return (
                engine.commit(cells, blowup=2).root.tolist(),
                engine.hash("argon2id", [b""] * 4, salt=bytes(8), m=2048, t=1, p=1),
                hasher.hash("a", salt=bytes(8)),
            )

        def keep_busy():
            while not is_over.is_set():
                work()

        def child(expected, tree):
            results = []
            threads = [threading.Thread(target=lambda: results.append(work())) for _ in range(3)]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
            assert results == [expected] * 3 and hashmill.verify_opening(tree.open(1), tree.root, 4096, 16)

        threads = [threading.Thread(target=keep_busy) for _ in range(4)]
        [thread.start() for thread in threads]
        expected, tree, codes = work(), engine.commit(cells), []
        for _ in range(25):
            process = multiprocessing.get_context("fork").Process(target=child, args=(expected, tree))
            process.start(), process.join(30), process.kill()
            codes.append(process.exitcode)
        is_over.set()
        print(set(codes))
    """
    assert output_of(script) == "{0}\n"


def test_a_child_s_waiting_threads_do_not_meet_its_parent_s() -> None:
    """There is scratch memory for one hash, so nearly all threads of both processes wait for it."""
    script = """
        import os, signal, threading, hashmill
        from concurrent.futures import ThreadPoolExecutor
        engine, is_over = hashmill.Engine("cpu", max_memory=2 << 20), threading.Event()

        def work(_=None):
            return engine.hash("argon2id", [b""] * 4, salt=bytes(8), m=2048, t=1, p=1)

        def keep_busy():
            while not is_over.is_set():
                work()

        expected, codes = work(), set()
        [threading.Thread(target=keep_busy).start() for _ in range(16)]
        for _ in range(25):
            if os.fork() == 0:
                signal.alarm(30)
                os._exit(list(ThreadPoolExecutor(12).map(work, range(12))) != [expected] * 12)
            codes.add(os.wait()[1])
        is_over.set()
        print(codes)
    """
    assert output_of(script) == "{0}\n"


def test_a_child_says_that_a_gpu_cannot_be_inherited() -> None:
    script = """
        import os, sys, warnings, numpy as np, hashmill
        engine, cells = hashmill.Engine(sys.argv[1]), np.arange(4096).reshape(-1, 4)
        tree, resident = engine.commit(cells), engine.to_device(cells)
        if os.fork() == 0:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                assert (engine.commit(cells).root == tree.root).all() and engine.devices[0].startswith("cpu")
            print(*(f"{each.category.__name__}: {each.message}" for each in caught))
            for call in (tree.nodes, lambda: engine.ntt(resident), lambda: hashmill.Engine(sys.argv[1])):
                try:
                    call()
                except hashmill.DeviceError as error:
                    print(error)
            del tree, resident, engine
            sys.exit()
        assert os.wait()[1] == 0 and engine.commit(cells).open(1) == tree.open(1)
    """
    lines = output_of(script, first_device()).splitlines()
    assert ["a GPU cannot be inherited" in line for line in lines] == [True] * 4
    assert lines[0].startswith("ForkWarning")


DAEMON_JOBS = """
    import sys, threading, time, numpy as np, hashmill
    engine = hashmill.Engine(sys.argv[1])
    cells, started = np.arange(4096).reshape(-1, 4), threading.Semaphore(0)

    def report_slowly(*_):
        time.sleep(0.002)

    JOBS = [
        lambda engine: engine.commit(cells),
        lambda engine: engine.lde(cells, progress=report_slowly),
        lambda engine: engine.prefix_product(cells),
        lambda engine: engine.search("cn/upx2", bytes(76), difficulty=1 << 60),
    ]

    def repeat(job):
        started.release()
        while True:
            job(engine)

    for job in JOBS:
        threading.Thread(target=repeat, args=(job,), daemon=True).start()
        started.acquire()
    time.sleep(float(sys.argv[2]))
"""


@pytest.mark.parametrize("delay", [0.0, 0.05, 0.3])
@pytest.mark.parametrize("on_device", [False, True], ids=["cpu", "device"])
def test_exit_is_clean_while_daemon_threads_run_their_first_jobs(
    on_device: bool, delay: float, tmp_path: object, monkeypatch: pytest.MonkeyPatch
) -> None:
    device = first_device() if on_device else "cpu"
    for variable in ("HASHMILL_CACHE", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    with start_python(DAEMON_JOBS, device, str(delay)) as process:
        try:
            _, errors = process.communicate(timeout=200)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")


def test_an_earlier_atexit_handler_can_wait_for_a_daemon_thread_s_job() -> None:
    script = """
        import atexit, threading
        is_exiting = threading.Event()
        atexit.register(lambda: (is_exiting.set(), thread.join()))
        import hashmill

        def work():
            is_exiting.wait()
            print(len(hashmill.Engine("cpu").hash("cn-pico", [b""] * 9, progress=lambda *_: None)))

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
    """
    assert output_of(script) == "9\n"


def test_a_child_can_start_the_gpu_that_its_parent_has_not() -> None:
    script = """
        import os, sys, hashmill
        root = hashmill.Engine("auto").commit([1, 2]).root
        if os.fork() == 0:
            print((hashmill.Engine(sys.argv[1]).commit([1, 2]).root == root).all())
        else:
            os.wait()
    """
    assert output_of(script, first_device()) == "True\n"
