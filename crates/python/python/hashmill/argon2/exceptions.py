"""The exceptions of `hashmill.argon2`, with the names and the family tree that argon2-cffi gives them."""

from ..errors import Error


class Argon2Error(Error):
    """The base of the errors from hashing and from verifying."""


class HashingError(Argon2Error):
    """No hash could be made, as when the setting is impossible."""


class VerificationError(Argon2Error):
    """The password was not accepted: it is wrong, or the hash is damaged or over the limits."""


class VerifyMismatchError(VerificationError):
    """The hash is sound, and the password is wrong."""


class InvalidHashError(Error, ValueError):
    """The text is not an Argon2 hash at all."""


class UnsupportedParametersError(Error, ValueError):
    """Never raised. argon2-cffi raises it on WebAssembly, and programs that catch it still import."""


InvalidHash = InvalidHashError
