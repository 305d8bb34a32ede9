"""The results of verifying and auditing, which are true only on success."""

from __future__ import annotations

import functools
from typing import NoReturn, SupportsIndex, overload


@functools.total_ordering
class Verdict:
    """The result for one item. It equals its text, such as `"mismatch"`, and only `"ok"` is true.

    It is not a `str`, since pandas and NumPy would store it as a plain string, and any such string is true.
    `str(verdict)` gives the text.
    """

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def startswith(self, prefix: str | tuple[str, ...]) -> bool:
        """Whether the text starts with `prefix`, such as `"error"`."""
        return self._text.startswith(prefix)

    def __bool__(self) -> bool:
        return self._text == "ok"

    def __eq__(self, other: object) -> bool:
        return self._text == str(other) if isinstance(other, Verdict | str) else NotImplemented

    def __lt__(self, other: Verdict | str) -> bool:
        return self._text < str(other) if isinstance(other, Verdict | str) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __format__(self, specification: str) -> str:
        return format(self._text, specification)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Verdict({self._text!r})"


class Verdicts(list[Verdict]):
    """A `Verdict` for each item. Testing the list itself raises `TypeError`; write `all(verdicts)`."""

    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise TypeError("the truth value of a list of verdicts is ambiguous; use all(verdicts), or test each")

    @overload
    def __getitem__(self, index: SupportsIndex) -> Verdict: ...
    @overload
    def __getitem__(self, index: slice) -> Verdicts: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Verdict | Verdicts:
        return (
            Verdicts(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)
        )

    def __add__(self, other: list[Verdict]) -> Verdicts:  # type: ignore[override]
        return Verdicts(super().__add__(other))

    def copy(self) -> Verdicts:
        """A shallow copy, which has no truth value either."""
        return Verdicts(self)
