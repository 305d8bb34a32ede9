"""A Ray cluster of two one-core nodes on this machine, for the tests and the benchmark."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any


def has_only_loopback() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@contextlib.contextmanager
def two_nodes(**resources: int) -> Iterator[Any]:
    if not has_only_loopback():
        raise RuntimeError("Ray runs only in a network namespace with nothing but loopback")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1", **resources}
    # A dead node is noticed after some seconds, and not after a minute.
    patience = {"health_check_period_ms": 500, "health_check_failure_threshold": 5}
    head = {**node, "include_dashboard": False, "_system_config": patience}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        cluster.add_node(**node)
        ray.init(cluster.address, log_to_driver=False)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()
