"""hashmill on a Ray cluster. It needs the extra `hashmill[ray]`.

Ray does all scheduling, and runs again whatever a lost node had not finished.

Passwords and peppers in a Dataset cross the cluster's network, and lie in its object store and perhaps in the
files that it spills to. hashmill neither encrypts nor wipes them there.
"""

import importlib.util

if importlib.util.find_spec("ray") is None:
    raise ModuleNotFoundError("hashmill.ray needs Ray: pip install 'hashmill[ray]'", name="ray")

from ._commit import Tree, commit
from ._datasets import Column, audit, hash, hash_passwords, verify, verify_passwords
from ._workers import Workers

__all__ = [
    "Column",
    "Tree",
    "Workers",
    "audit",
    "commit",
    "hash",
    "hash_passwords",
    "verify",
    "verify_passwords",
]
