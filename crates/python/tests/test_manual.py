"""The manual's examples. test_ray.py and test_dlpack.py run those that need a cluster or a GPU."""

from support import run_examples


def test_the_examples() -> None:
    assert run_examples() == 6
