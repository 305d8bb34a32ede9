"""Making libraries that import argon2-cffi use this package."""

import sys

from ..errors import SettingError

_PACKAGE = __name__.rpartition(".")[0]


def install_as_argon2() -> None:
    """Makes `import argon2` give `hashmill.argon2` in this process, for Django, pwdlib and passlib.

    Raises `SettingError` if argon2-cffi is imported already, since its users would keep its classes.
    """
    if sys.modules.get("argon2", sys.modules[_PACKAGE]) is not sys.modules[_PACKAGE]:
        raise SettingError("argon2-cffi is imported already; call install_as_argon2() before that import")
    for suffix in ("", ".exceptions", ".low_level", ".profiles"):
        sys.modules["argon2" + suffix] = sys.modules[_PACKAGE + suffix]
