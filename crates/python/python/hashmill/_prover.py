"""The engine's jobs on arrays."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from . import _native
from ._arrays import (
    Words,
    allocator_for,
    as_kind_of,
    for_writing,
    head,
    is_on_gpu,
    on_host,
    to_words,
    with_array,
)
from ._digests import read_digests
from ._merkle import Tree
from ._progress import Progress, half_of, reporter


class ProverJobs:
    """A part of `Engine`."""

    _core: _native.Core

    def commit(
        self,
        array: Any,
        instance: str = "risc0",
        *,
        blowup: int | None = None,
        shift: int | None = None,
        montgomery: bool = False,
        progress: Progress = None,
    ) -> Tree:
        """The Merkle tree over the rows of `array`. For `risc0` they must be a power of two.

        With `blowup` it commits to `lde(array, blowup, shift=shift, bit_reversed=True)`, as Plonky3's PCS
        does, and openings are of that LDE's rows. With `montgomery` the values and Poseidon2's digests
        are Montgomery words of a 31-bit field, and not canonical values.
        """
        report, core = reporter(progress), self._core
        if report and blowup is not None and not is_on_gpu(array):
            array = on_host(array)
            if array.size * blowup > core.watched_piece():
                # Only as two jobs do the two stages tell how far they are.
                first, report = half_of(report, 0, len(array)), half_of(report, 1, len(array))
                array = self.lde(array, blowup, instance, shift=shift, bit_reversed=True, progress=first)
                blowup = shift = None
        form, extension = (instance, montgomery), (blowup, shift)
        tree = with_array(array, instance, lambda cells: _native.commit(core, cells, form, extension, report))
        return Tree(core, tree, instance, montgomery)

    def hash_rows(
        self, array: Any, instance: str = "risc0", *, montgomery: bool = False, progress: Progress = None
    ) -> Words:
        """The digest of each row of `array`, on the host. Each is an array like a `Tree`'s root."""
        form, report = (instance, montgomery), reporter(progress)
        return with_array(array, instance, lambda cells: _native.hash_rows(self._core, cells, form, report))

    def fold(self, digests: ArrayLike, instance: str = "risc0", *, montgomery: bool = False) -> Words:
        """The parent of each consecutive pair of `digests`, which are as `hash_rows` gives them."""
        return _native.fold(self._core, read_digests("digests", digests, instance), (instance, montgomery))

    def permute(self, states: ArrayLike, instance: str = "risc0", *, montgomery: bool = False) -> Words:
        """Poseidon2's permutation of each row of `states`, which are as wide as the 31-bit instance."""
        return _native.permute(self._core, on_host(states), (instance, montgomery))

    def ntt(
        self,
        array: Any,
        instance: str = "risc0",
        *,
        inverse: bool = False,
        shift: int = 1,
        bit_reversed: bool = False,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """From each column's coefficients to its values at `shift * w**i`, or with `inverse` back.

        The height is a power of two, and `w` is the instance's root of unity of that order. With
        `bit_reversed` the output's rows are in that order. The result has the input's encoding and its C or
        Fortran order, and is where the input is. `out` is an array of the field's words to hold it.
        """
        return self._transform(array, (instance, inverse, None, shift, bit_reversed), out, progress)

    def lde(
        self,
        array: Any,
        blowup: int = 2,
        instance: str = "risc0",
        *,
        shift: int | None = None,
        bit_reversed: bool = False,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """From each column's values at `w**i` to its values on the coset `shift * v**i`.

        The order of `v` is `blowup` times that of `w`. The shift is by default that of the instance's
        provers: 7 for Goldilocks, 31 for Plonky3's BabyBear, and else 3. The rest is as for `ntt`.
        """
        if blowup is None:
            raise TypeError("blowup must be an integer, not None")
        return self._transform(array, (instance, False, blowup, shift, bit_reversed), out, progress)

    def _transform(self, array: Any, request: _native._Transform, out: Any, progress: Progress) -> Any:
        def run(cells: Any) -> Any:
            room = allocator_for(cells) if out is None else for_writing(out)
            return _native.transform(self._core, cells, request, room, reporter(progress))

        result = with_array(array, request[0], run)
        return as_kind_of(array, result) if out is None else out

    def prefix_sum(
        self,
        elements: Any,
        instance: str = "risc0",
        *,
        montgomery: bool = False,
        in_place: bool = False,
        check: bool = True,
    ) -> Any:
        """The sum of each element and all before it.

        Each row of `elements` is an element of the instance's extension, constant term first: 4 values, or 2
        for Goldilocks. `in_place` overwrites it, if it is in C order and of 32-bit integers, or of `uint64`
        for Goldilocks. An error leaves it unchanged, unless the device that holds it fails.

        In place on a device, looking for values outside the field takes a pass of its own. `check=False`
        omits that pass, and such a value is then taken modulo p. For a host array on a named device it omits
        the copy that keeps the array intact if that device fails.
        """
        return as_kind_of(elements, self._scan(elements, ((instance, montgomery), "sum", check), in_place)[0])

    def prefix_product(
        self,
        elements: Any,
        instance: str = "risc0",
        *,
        montgomery: bool = False,
        in_place: bool = False,
        check: bool = True,
    ) -> Any:
        """The product of each element and all before it. The arguments are as for `prefix_sum`."""
        return as_kind_of(
            elements, self._scan(elements, ((instance, montgomery), "product", check), in_place)[0]
        )

    def divide(
        self,
        coefficients: Any,
        z: ArrayLike,
        instance: str = "risc0",
        *,
        montgomery: bool = False,
        in_place: bool = False,
        check: bool = True,
    ) -> tuple[Any, Words]:
        """The quotient and the remainder of a polynomial, constant term first, divided by `x - z`.

        `z` is one element. The quotient has one row less than `coefficients`, and the remainder is an element
        on the host. The other arguments are as for `prefix_sum`.
        """
        request = ((instance, montgomery), on_host(z), check)
        quotient, remainder = self._scan(coefficients, request, in_place)
        quotient = head(quotient, max(len(quotient) - 1, 0))
        return as_kind_of(coefficients, quotient), remainder

    def _scan(self, array: Any, request: _native._Scan, in_place: bool) -> tuple[Any, Any]:
        def run(cells: Any) -> tuple[Any, Any]:
            return _native.scan(self._core, cells, request, in_place, allocator_for(cells))

        return run(for_writing(array)) if in_place else with_array(array, request[0][0], run)

    def to_device(self, array: ArrayLike, instance: str | None = None) -> _native.DeviceArray:
        """A copy of `array` on the engine's first GPU. The results of jobs on it stay there too.

        It holds the words of `instance`: `uint32`, or `uint64` for Goldilocks. Without one it holds `uint32`,
        unless `array` is of `uint64` and has a value that needs more than 32 bits.
        """
        return _native.to_device(self._core, to_words(array, instance))
