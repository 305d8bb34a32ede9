"""`hashmill.argon2` beside the real argon2-cffi."""

import dataclasses
import inspect
import pickle
import traceback
from collections.abc import Callable
from types import ModuleType

import pytest
from support import output_of

from hashmill import argon2 as ours

theirs = pytest.importorskip("argon2")

STORED = theirs.PasswordHasher(1, 8, 1).hash("secret", salt=b"saltsalt")


@pytest.mark.parametrize("kind", ["D", "I", "ID"])
@pytest.mark.parametrize(
    "costs", [(1, 8, 1, 4, 8), (2, 37, 2, 600, 100), (3, 16384, 4, 32, 16), (2, 30000, 7, 32, 16)]
)
def test_both_make_the_same_hashes(kind: str, costs: tuple[int, ...]) -> None:
    one, other = (library.PasswordHasher(*costs, "latin1", library.Type[kind]) for library in (ours, theirs))
    assert one.hash("größe", salt=b"saltsalt") == other.hash("größe", salt=b"saltsalt")
    for maker, checker in ((one, other), (other, one)):
        stored = maker.hash("größe")
        assert checker.verify(stored.encode(), "größe".encode("latin1")) is True
        assert not checker.check_needs_rehash(stored)


def outcome(call: Callable, library: ModuleType) -> object:
    try:
        return call(library)
    except Exception as error:
        return [kind.__name__ for kind in type(error).__mro__ if kind.__name__ != "Error"]


CALLS = [
    lambda a: a.PasswordHasher().verify(STORED, "secret"),
    lambda a: a.PasswordHasher().verify(STORED, "Secret"),
    lambda a: a.PasswordHasher().verify(STORED, ""),
    lambda a: a.PasswordHasher().verify("", "secret"),
    lambda a: a.PasswordHasher().verify("$2b$12$" + "a" * 53, "secret"),
    lambda a: a.PasswordHasher().verify(STORED[:25], "secret"),
    lambda a: a.PasswordHasher().verify(STORED.replace("t=1", "t=0"), "secret"),
    lambda a: a.PasswordHasher().verify(STORED.replace("c2FsdHNhbHQ", "c2FsdA"), "secret"),
    lambda a: a.PasswordHasher().verify(STORED, "\ud800"),
    lambda a: a.PasswordHasher().check_needs_rehash(STORED),
    lambda a: a.PasswordHasher(1, 8, 1, 16, 8).check_needs_rehash(STORED),
    lambda a: a.PasswordHasher(1, 8, 1, 32, 8).check_needs_rehash(STORED),
    lambda a: a.PasswordHasher().check_needs_rehash("nonsense"),
    lambda a: a.PasswordHasher(memory_cost=1).hash("secret"),
    lambda a: a.PasswordHasher(1, 8, 1).hash("secret", salt=b"short"),
    lambda a: a.PasswordHasher(1, 8, 1).hash("\ufffd" + STORED, salt=b"saltsalt"),
    lambda a: a.PasswordHasher(memory_cost=8.0),
    lambda a: a.PasswordHasher(type="id"),
    lambda a: a.PasswordHasher.from_parameters(a.profiles.CHEAPEST).hash(b"\xff", salt=b"saltsalt"),
    lambda a: pickle.loads(pickle.dumps(a.PasswordHasher(1, 8, 1))).memory_cost,
    lambda a: a.low_level.hash_secret(b"secret", b"saltsalt", 1, 8, 1, 9, a.low_level.Type.D, version=16),
    lambda a: a.low_level.hash_secret_raw(b"secret", b"saltsalt", 1, 8, 1, 64, a.Type.ID),
    lambda a: a.low_level.verify_secret(STORED.encode(), b"secret", a.Type.I),
    lambda a: dataclasses.astuple(a.extract_parameters(STORED))[1:],
    lambda a: [
        dataclasses.astuple(getattr(a.profiles, name))[1:]
        for name in dir(a.profiles)
        if name.isupper() and "_VER" not in name
    ],
    lambda a: [(name, getattr(a, name)) for name in a.__all__ if name.startswith("DEFAULT")],
    lambda a: list(inspect.signature(a.PasswordHasher).parameters),
    lambda a: a.exceptions.InvalidHash is a.exceptions.InvalidHashError,
]


@pytest.mark.parametrize("call", CALLS, ids=map(str, range(len(CALLS))))
def test_both_answer_and_fail_alike(call: Callable) -> None:
    assert outcome(call, ours) == outcome(call, theirs)


def test_a_password_that_cannot_be_encoded_is_not_shown() -> None:
    password = "hunter2 größe"
    with pytest.raises(UnicodeEncodeError) as caught:
        ours.PasswordHasher(encoding="ascii").hash(password)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    assert caught.value.__context__ is None


def test_django_pwdlib_and_passlib_run_on_it() -> None:
    for name in ("django", "pwdlib", "passlib"):
        pytest.importorskip(name)
    script = """
        import sys
        import hashmill.argon2
        hashmill.argon2.install_as_argon2()

        from django.conf import settings
        from django.contrib.auth.hashers import check_password, make_password
        from passlib.context import CryptContext
        from pwdlib import PasswordHash

        settings.configure(PASSWORD_HASHERS=["django.contrib.auth.hashers.Argon2PasswordHasher"])
        pwdlib_hasher, passlib_hasher = PasswordHash.recommended(), CryptContext(["argon2"])
        for make, check, prefix in (
            (make_password, check_password, "argon2"),
            (pwdlib_hasher.hash, pwdlib_hasher.verify, ""),
            (passlib_hasher.hash, passlib_hasher.verify, ""),
        ):
            stored = make("horse")
            assert check("horse", stored) and not check("wrong", stored)
            assert check("secret", prefix + sys.argv[1])
            print(stored.removeprefix(prefix))
        assert "_argon2_cffi_bindings" not in sys.modules
    """
    hashes = output_of(script, STORED).split()
    assert [theirs.PasswordHasher().verify(stored, "horse") for stored in hashes] == [True] * 3


def test_it_does_not_replace_an_imported_argon2_cffi() -> None:
    with pytest.raises(ValueError, match="imported already"):
        ours.install_as_argon2()
