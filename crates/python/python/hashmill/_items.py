"""The engine's jobs on items and on passwords."""

from __future__ import annotations

import enum
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._columns import Binary, Column, Packed, is_one_record, table
from ._progress import Progress, reporter
from ._verdicts import Verdict, Verdicts
from .errors import BatchError, Error, ItemError, SettingError

ErrorMode: TypeAlias = Literal["raise", "return"]


class _Omitted(enum.Enum):
    """The default of an argument for which `None`, as from a failed lookup, must not turn off a check."""

    OMITTED = enum.auto()


OMITTED: Any = _Omitted.OMITTED


class Parameters(TypedDict, total=False):
    """What an item may need beside its input. Each is one value for all items, or a column."""

    height: int | Column | None
    salt: Binary | Column | None
    secret: Binary | Column
    ad: Binary | Column | None
    m: int | Column | None
    t: int | Column | None
    p: int | Column | None
    version: int | Column | None
    length: int | Column | None


class Hit(NamedTuple):
    """A nonce whose hash meets a search's target."""

    nonce: int
    hash: bytes


def _items(algorithm: str | Column, given: dict[str, Any], more: dict[str, Any], parameters: Any) -> Any:
    """The name that all items share, if there is one, and their columns. `None` in `given` is a null."""
    if parameters:
        for name in parameters.keys() - Parameters.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        more.update(parameters)
        if "secret" in more:
            given["secret"] = more.pop("secret")
    if isinstance(algorithm, str):
        return algorithm, table(given, more)
    return None, table({"algo": algorithm, **given}, more)


def _passwords(columns: dict[str, Any], pepper: Any) -> dict[str, Any]:
    """Adds a pepper, whose text is text like a password's, and not hex."""
    if pepper is OMITTED:
        return table(columns, {})
    if pepper is None or isinstance(pepper, float) or (isinstance(pepper, Binary) and not len(pepper)):
        raise SettingError("the pepper is missing or empty; omit `pepper` for hashes without one")
    columns = table({**columns, "secret": pepper}, {})
    secrets = columns["secret"]
    columns["secret"] = list(map(_utf8, secrets)) if type(secrets) is list else _utf8(secrets)
    return columns


def _utf8(value: Any) -> Any:
    if isinstance(value, Packed):
        return value._replace(is_text=False)
    return value.encode() if isinstance(value, str) else value


def should_raise(errors: ErrorMode) -> bool:
    if errors not in ("raise", "return"):
        raise SettingError(f"errors must be 'raise' or 'return', not {errors!r}")
    return errors == "raise"


def _finish_hashes(columns: dict[str, Any], hashes: list[Any], must_raise: bool) -> Any:
    """The list, or its only element for a call without any column."""
    if is_one_record(columns):
        if must_raise and isinstance(hashes[0], Error):
            raise hashes.pop()
        return hashes[0]
    if must_raise and not {bytes, str}.issuperset(map(type, hashes)):
        raise BatchError(hashes)
    return hashes


def _finish_verdicts(columns: dict[str, Any], verdicts: list[Verdict]) -> Verdict | Verdicts:
    """The list, or its only element for a call without any column. `all` of an empty list would be true."""
    if not verdicts:
        raise ItemError("there is no item to check")
    return verdicts[0] if is_one_record(columns) else Verdicts(verdicts)


class ItemJobs:
    """A part of `Engine`."""

    _core: _native.Core

    @overload
    def hash(
        self,
        algorithm: str,
        inputs: Binary,
        *,
        errors: Literal["raise"] = "raise",
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> bytes: ...
    @overload
    def hash(  # type: ignore[overload-overlap]
        self,
        algorithm: str | Column,
        inputs: NDArray[np.uint8],
        *,
        errors: Literal["raise"] = "raise",
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> NDArray[np.uint8]: ...
    @overload
    def hash(
        self,
        algorithm: str | Column,
        inputs: Column,
        *,
        errors: Literal["raise"] = "raise",
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> list[bytes]: ...
    @overload
    def hash(
        self,
        algorithm: str,
        inputs: Binary,
        *,
        errors: Literal["return"],
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> bytes | Error: ...
    @overload
    def hash(
        self,
        algorithm: str | Column,
        inputs: Column,
        *,
        errors: Literal["return"],
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> list[bytes | Error]: ...
    def hash(
        self,
        algorithm: Any,
        inputs: Any,
        *,
        errors: ErrorMode = "raise",
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> Any:
        """The hash of each input, in order.

        Every argument is one value or a column, and text stands for hex. `cn/r` needs `height`. `argon2d`,
        `argon2i` and `argon2id` need `salt`, `m` in KiB, `t` and `p`, and take `secret`, `ad`, `version` and
        `length`.

        A column gives a list of bytes, a 2-D array of uint8 gives an array, and one input gives its bytes. If
        an item of a batch fails, the call raises `BatchError`. With `errors="return"` a batch always gives a
        list, in which an `ItemError` replaces the hash of each failed item.
        """
        must_raise = should_raise(errors)
        name, columns = _items(algorithm, {"input": inputs}, {}, parameters)
        wants_array = must_raise and isinstance(columns["input"], np.ndarray)
        hashes = _native.hash(self._core, name, columns, wants_array, reporter(progress))
        if not wants_array:
            return _finish_hashes(columns, hashes, must_raise)
        if isinstance(hashes, list):
            raise BatchError(hashes)
        return hashes

    @overload
    def verify(
        self,
        algorithm: str,
        inputs: Binary,
        hashes: Binary | None = OMITTED,
        *,
        difficulty: float | None = OMITTED,
        target: Binary | None = OMITTED,
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> Verdict: ...
    @overload
    def verify(
        self,
        algorithm: str | Column,
        inputs: Column,
        hashes: Column | None = OMITTED,
        *,
        difficulty: float | Column | None = OMITTED,
        target: Column | None = OMITTED,
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> Verdicts: ...
    def verify(
        self,
        algorithm: Any,
        inputs: Any,
        hashes: Any = OMITTED,
        *,
        difficulty: Any = OMITTED,
        target: Any = OMITTED,
        progress: Progress = None,
        **parameters: Unpack[Parameters],
    ) -> Any:
        """A `Verdict` for each input: `"ok"`, `"mismatch"`, `"low-difficulty"` or `"error: CAUSE"`.

        Its hash must be the one in `hashes`, and meet the `difficulty` or the pool's `target`, whichever of
        those are given. `None` or a gap in one of them is an error, so that no share passes unchecked, unless
        it is one of the two thresholds and the other has a value. The other arguments are as for `hash`.
        """
        claims = {"input": inputs, "hash": hashes, "difficulty": difficulty, "target": target}
        given = {key: value for key, value in claims.items() if value is not OMITTED}
        name, columns = _items(algorithm, given, {}, parameters)
        return _finish_verdicts(
            columns, _native.verify(self._core, name, columns, reporter(progress), Verdict)
        )

    def search(
        self,
        algorithm: str,
        blob: Binary | NDArray[np.uint8],
        *,
        difficulty: float | None = None,
        target: Binary | None = None,
        start: int = 0,
        count: int | None = None,
        height: int | None = None,
        max_hits: int | None = None,
        progress: Progress = None,
    ) -> list[Hit]:
        """Every hit among `count` nonces from `start`, ascending. Without `count` it tries all up to 2^32.

        With `max_hits` it stops once it has that many. Several threads try nonces at once, so those need not
        be the lowest.
        """
        if (difficulty is None) == (target is None):
            raise TypeError("give either a difficulty or a target")
        share = table({"input": blob}, {"difficulty": difficulty, "target": target, "height": height})
        hits = _native.search(self._core, algorithm, share, (start, count, max_hits), reporter(progress))
        return list(map(Hit._make, hits))

    @overload
    def hash_passwords(
        self,
        passwords: Binary,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        pepper: Binary = OMITTED,
        prefix: str | None = None,
        errors: Literal["raise"] = "raise",
        progress: Progress = None,
    ) -> str: ...
    @overload
    def hash_passwords(
        self,
        passwords: Column,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        pepper: Column = OMITTED,
        prefix: str | None = None,
        errors: Literal["raise"] = "raise",
        progress: Progress = None,
    ) -> list[str]: ...
    @overload
    def hash_passwords(
        self,
        passwords: Binary,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        pepper: Binary = OMITTED,
        prefix: str | None = None,
        errors: Literal["return"],
        progress: Progress = None,
    ) -> str | Error: ...
    @overload
    def hash_passwords(
        self,
        passwords: Column,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        pepper: Column = OMITTED,
        prefix: str | None = None,
        errors: Literal["return"],
        progress: Progress = None,
    ) -> list[str | Error]: ...
    def hash_passwords(
        self,
        passwords: Any,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        pepper: Any = OMITTED,
        prefix: str | None = None,
        errors: ErrorMode = "raise",
        progress: Progress = None,
    ) -> Any:
        """A PHC string for each password, by Argon2id under a fresh salt.

        The setting is 65536 KiB (`m`), 3 passes (`t`), 4 lanes (`p`) and a tag of 32 bytes (`length`) unless
        given. Text is hashed as UTF-8. `prefix` writes each hash as `"django"`, `"spring"`, `"dovecot"` or
        `"openldap"` stores it. `errors` is as for `hash`.

        A null, an empty password, a disabled account's marker, a stored hash and damaged text are errors. So
        is a `pepper` that is `None`, NaN or empty.
        """
        must_raise = should_raise(errors)
        columns = _passwords({"password": passwords}, pepper)
        hashes = _native.hash_passwords(self._core, (m, t, p, length), prefix, columns, reporter(progress))
        return _finish_hashes(columns, hashes, must_raise)

    @overload
    def verify_passwords(
        self, hashes: Binary, passwords: Binary, *, pepper: Binary = OMITTED, progress: Progress = None
    ) -> Verdict: ...
    @overload
    def verify_passwords(
        self, hashes: Column, passwords: Column, *, pepper: Column = OMITTED, progress: Progress = None
    ) -> Verdicts: ...
    def verify_passwords(
        self, hashes: Any, passwords: Any, *, pepper: Any = OMITTED, progress: Progress = None
    ) -> Any:
        """A `Verdict` for each stored hash and its password: `"ok"`, `"mismatch"` or `"error: CAUSE"`.

        A stored hash is a PHC string, bare or as Django, Spring, Dovecot or OpenLDAP keeps it. Settings mix
        freely. `pepper` is as for `hash_passwords`.
        """
        columns = _passwords({"phc": hashes, "password": passwords}, pepper)
        return _finish_verdicts(
            columns, _native.verify(self._core, None, columns, reporter(progress), Verdict)
        )

    @overload
    def audit(
        self,
        hashes: Binary,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        progress: Progress = None,
    ) -> Verdict: ...
    @overload
    def audit(
        self,
        hashes: Column,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        progress: Progress = None,
    ) -> Verdicts: ...
    def audit(
        self,
        hashes: Any,
        *,
        m: int | None = None,
        t: int | None = None,
        p: int | None = None,
        length: int | None = None,
        progress: Progress = None,
    ) -> Any:
        """A `Verdict` for each hash: `"ok"`, `"rehash"`, `"disabled"` or `"error: CAUSE"`.

        `"rehash"` means weaker than this setting, or not Argon2. `"disabled"` is an account without a hash.
        It needs no passwords, hashes nothing, and never advises a downgrade. The setting is as for
        `hash_passwords`.
        """
        columns = table({"phc": hashes}, {})
        return _finish_verdicts(
            columns, _native.audit(self._core, (m, t, p, length), columns, reporter(progress), Verdict)
        )
