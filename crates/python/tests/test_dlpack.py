"""Arrays of CuPy, PyTorch and JAX on a CUDA GPU."""

import contextlib
import gc
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from support import device_names, matrix, run_examples

import hashmill
from hashmill import Engine, OutsideFieldError

if "cuda:0" not in device_names():
    pytest.skip("there is no CUDA GPU", allow_module_level=True)

# Or JAX would take most of the GPU from the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Some tenths of a second of a GPU's clock.
CYCLES = 600_000_000


@dataclass
class Library:
    name: str
    to_gpu: Callable[[np.ndarray], Any]
    to_host: Callable[[Any], np.ndarray]
    from_dlpack: Callable[[Any], Any]
    address: Callable[[Any], int]
    # Gives an array of zeros that a slow writer, which is still queued, will make a copy of its argument.
    written_late: Callable[[Any], contextlib.AbstractContextManager]


def with_torch() -> Library:
    torch = pytest.importorskip("torch")

    @contextlib.contextmanager
    def written_late(source: Any) -> Iterator[Any]:
        array, stream = torch.zeros_like(source), torch.cuda.Stream()
        array.copy_(array + 0)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(CYCLES)
            array.copy_(source)
            assert not stream.query()
            yield array

    to_gpu, to_host = lambda cells: torch.from_numpy(cells).cuda(), lambda array: array.cpu().numpy()
    return Library("torch", to_gpu, to_host, torch.from_dlpack, torch.Tensor.data_ptr, written_late)


def with_cupy() -> Library:
    cupy = pytest.importorskip("cupy")
    body = f"long long start = clock64(); while (clock64() - start < {CYCLES}) {{}}"
    sleep = cupy.RawKernel(f'extern "C" __global__ void spin() {{ {body} }}', "spin")

    @contextlib.contextmanager
    def written_late(source: Any) -> Iterator[Any]:
        array = cupy.zeros_like(source)
        sleep.compile()
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            sleep((1,), (1,), ())
            array.data.copy_from_device_async(source.data, source.nbytes, stream)
            assert not stream.done
            yield array

    return Library(
        "cupy", cupy.asarray, cupy.asnumpy, cupy.from_dlpack, lambda array: array.data.ptr, written_late
    )


def with_jax() -> Library:
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def slow_copy(source: Any, ones: Any) -> Any:
        product = ones
        for _ in range(40):
            product = product @ ones / len(ones)
        return jax.numpy.where(product.sum() > 0, source, 0)

    @contextlib.contextmanager
    def written_late(source: Any) -> Iterator[Any]:
        ones = jax.numpy.ones((8192, 8192), "float32")
        slow_copy(source * 0, ones).block_until_ready()
        array = slow_copy(source, ones)
        assert not array.is_ready()
        yield array

    address = lambda array: array.unsafe_buffer_pointer()  # noqa: E731
    return Library("jax", jax.numpy.asarray, np.asarray, jax.numpy.from_dlpack, address, written_late)


@pytest.fixture(scope="module", params=[with_torch, with_cupy, with_jax])
def library(request: pytest.FixtureRequest) -> Library:
    return request.param()


@pytest.fixture(scope="module")
def cuda() -> Engine:
    return Engine("cuda:0")


CELLS = matrix(1 << 12, 4).astype(np.int32)
JOBS = {
    "ntt": lambda engine, array: engine.ntt(array),
    "lde": lambda engine, array: engine.lde(array, bit_reversed=True),
    "sum": lambda engine, array: engine.prefix_sum(array),
    "product": lambda engine, array: engine.prefix_product(array),
    "divide": lambda engine, array: engine.divide(array, [1, 2, 3, 4])[0],
}


@pytest.mark.parametrize("kind", ["int32", "uint32", "int64"])
def test_results_are_the_library_s_own_arrays(library: Library, cuda: Engine, cpu: Engine, kind: str) -> None:
    array = library.to_gpu(CELLS.astype(kind))
    for job in JOBS.values():
        result = job(cuda, array)
        assert type(result) is type(array)
        assert np.array_equal(library.to_host(result), job(cpu, CELLS))
    assert cuda.commit(array).open(5) == cpu.commit(CELLS).open(5)
    assert cuda.commit(array, blowup=2).open(5) == cpu.commit(CELLS, blowup=2).open(5)
    assert np.array_equal(library.to_host(array), CELLS)


def test_views_and_an_engine_without_the_gpu(library: Library, cpu: Engine) -> None:
    cells = matrix(64, 64).astype(np.int32)
    array, engine = library.to_gpu(cells), Engine("auto")
    for view in (
        lambda x: x.T,
        lambda x: x[::2, 3:7],
        lambda x: x[:, 5],
        lambda x: x[:1],
        lambda x: x[:, :0],
    ):
        assert np.array_equal(library.to_host(engine.lde(view(array))), cpu.lde(view(cells)))
        assert engine.commit(view(array)).open(0) == cpu.commit(view(cells)).open(0)
    assert np.array_equal(
        library.to_host(engine.prefix_sum(array[::2, 3:7])), cpu.prefix_sum(cells[::2, 3:7])
    )


def test_a_queued_writer_comes_first(library: Library, cuda: Engine, cpu: Engine) -> None:
    source = library.to_gpu(CELLS)
    for job in (JOBS["lde"], JOBS["product"], Engine.commit):
        # Compiling a kernel would wait for the writer, and hide a missing order.
        job(cuda, source)
        with library.written_late(source) as array:
            result = job(cuda, array)
        if job is Engine.commit:
            assert np.array_equal(result.root, cpu.commit(CELLS).root)
        else:
            assert np.array_equal(library.to_host(result), job(cpu, CELLS))


def test_without_dlpack_s_order_the_writer_would_lose(cuda: Engine) -> None:
    """This shows that the test above can fail."""
    library = with_cupy()

    class Unordered:
        def __init__(self, array: Any) -> None:
            self.array, self.__dlpack_device__ = array, array.__dlpack_device__

        def __dlpack__(self, **_: Any) -> Any:
            return self.array.__dlpack__(stream=-1)

    source = library.to_gpu(CELLS)
    assert np.array_equal(cuda.ntt(Unordered(source)), library.to_host(cuda.ntt(source)))
    with library.written_late(source) as array:
        assert not np.asarray(cuda.ntt(Unordered(array))).any()


def test_nothing_is_copied(library: Library, cuda: Engine, cpu: Engine) -> None:
    resident = cuda.to_device(CELLS)
    first, second = library.from_dlpack(resident), library.from_dlpack(resident)
    assert library.address(first) == library.address(second)
    del resident, second
    gc.collect()
    cuda.release_memory()
    assert np.array_equal(library.to_host(first), CELLS)

    # This engine may allocate less than the array takes.
    cells = matrix(1 << 14, 1 << 10).astype(np.int32)
    array = library.to_gpu(cells)
    assert Engine("cuda:0", max_memory=cells.nbytes // 2).commit(array).open(9) == cpu.commit(cells).open(9)


def test_writing_to_the_caller_s_arrays(library: Library, cuda: Engine, cpu: Engine) -> None:
    array, out = library.to_gpu(CELLS), library.to_gpu(CELLS * 0)
    if library.name == "jax":
        with pytest.raises(TypeError, match="cannot be written"):
            cuda.prefix_sum(array, in_place=True)
        return
    cuda.ntt(array, out=out)
    cuda.prefix_product(array, in_place=True)
    assert np.array_equal(library.to_host(out), cpu.ntt(CELLS))
    assert np.array_equal(library.to_host(array), cpu.prefix_product(CELLS))
    with pytest.raises(hashmill.ShapeError, match="overlaps"):
        cuda.ntt(array, out=array)


@pytest.mark.parametrize(
    ("kind", "value"), [("int32", -5), ("int64", -5), ("int64", (1 << 32) + 1), ("int8", -1)]
)
def test_a_value_outside_the_field_is_named(library: Library, cuda: Engine, kind: str, value: int) -> None:
    cells = (CELLS % 100).astype(kind)
    cells[77, 2] = value
    for job in (Engine.commit, JOBS["ntt"], JOBS["product"]):
        with pytest.raises(OutsideFieldError, match=f"row 77, column 2: {value} "):
            job(cuda, library.to_gpu(cells))
    with pytest.raises(TypeError, match="integers"):
        cuda.ntt(library.to_gpu(cells.astype(np.float32)))


@pytest.mark.parametrize(
    "resize",
    [
        lambda tensor: tensor.resize_(1 << 22, 4),
        lambda tensor: tensor.resize_(2, 4),
        lambda tensor: tensor.untyped_storage().resize_(0),
    ],
    ids=["larger", "smaller", "freed"],
)
def test_a_tree_does_not_read_the_old_memory_of_a_resized_tensor(
    cuda: Engine, cpu: Engine, resize: Callable
) -> None:
    torch = pytest.importorskip("torch")
    cells = matrix(1 << 20, 4).astype(np.int32)
    tensor = torch.from_numpy(cells).cuda()
    tree, lde_tree = cuda.commit(tensor), cuda.commit(tensor, blowup=1)
    resize(tensor)
    torch.cuda.empty_cache()
    with pytest.raises(hashmill.MismatchError, match="has changed"):
        tree.open(1000)
    assert lde_tree.open(1000) == cpu.commit(cells, blowup=1).open(1000)
    assert cuda.failures == {}


def test_a_tree_follows_a_view_whose_storage_has_moved(cuda: Engine, cpu: Engine) -> None:
    torch = pytest.importorskip("torch")
    cells = matrix(1 << 20, 4).astype(np.int32)
    tensor = torch.from_numpy(cells).cuda()
    tree = cuda.commit(tensor[:1024])
    tensor.resize_(1 << 22, 4)
    torch.cuda.empty_cache()
    assert tree.open(1000) == cpu.commit(cells[:1024]).open(1000)


def test_the_manual_s_example() -> None:
    pytest.importorskip("torch")
    assert run_examples("torch") == 7


def test_goldilocks_arrays_stay_on_the_gpu(library: Library, cuda: Engine, cpu: Engine) -> None:
    instance = "goldilocks8"
    values = matrix(1 << 12, 2, instance)
    # Values that fit int64 may be held in it.
    for host in (values, (values >> np.uint64(1)).astype(np.int64)):
        array = library.to_gpu(host)
        for job in (cuda.ntt, cuda.prefix_product):
            result = job(array, instance)
            assert type(result) is type(array)
            assert np.array_equal(library.to_host(result), getattr(cpu, job.__name__)(host, instance))
        quotient, _ = cuda.divide(array, [3, 4], instance)
        assert np.array_equal(library.to_host(quotient), cpu.divide(host, [3, 4], instance)[0])
        for name in (instance, "goldilocks-blake3"):
            assert cuda.commit(array, name).open(9) == cpu.commit(host, name).open(9)
    assert np.array_equal(library.to_host(library.from_dlpack(cuda.to_device(values))), values)


def test_bad_goldilocks_arrays_are_named(library: Library, cuda: Engine) -> None:
    instance = "goldilocks-keccak"
    with pytest.raises(TypeError, match="not int32"):
        cuda.commit(library.to_gpu(CELLS), instance)
    for dtype, value in ((np.int64, -(1 << 40)), (np.uint64, hashmill.MODULI[instance])):
        values = CELLS.astype(dtype)
        values[77, 2] = value
        with pytest.raises(OutsideFieldError, match=f"row 77, column 2: {value} "):
            cuda.commit(library.to_gpu(values), instance)
