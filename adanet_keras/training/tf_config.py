"""Joins the workers that TF_CONFIG names."""

import functools
import os
import socket
import time
from contextlib import ExitStack

import tensorflow as tf

from adanet_keras.errors import InputError

# How long a process waits for the others to start.
PATIENCE_SECONDS = 40.0
_ROLES = ("chief", "worker")


@functools.cache
def join_workers() -> tf.distribute.Strategy | None:
    """Returns their strategy, which a process can make only once, or None if it is alone."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        cluster = resolver.cluster_spec().as_dict()
        if sum(map(len, cluster.values())) < 2:
            return None
        if others := set(cluster) - set(_ROLES):
            raise ValueError(f"only a chief and workers train, not {others}")
        addresses = [address for role in _ROLES for address in cluster.get(role, ())]
        _call_the_roll(addresses, cluster[resolver.task_type][resolver.task_id])
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise InputError(
            f"TF_CONFIG must name this task and workers that all start within "
            f"{PATIENCE_SECONDS:.0f} s, before any other use of TensorFlow. "
            f"Received: {os.environ['TF_CONFIG']} ({error!r:.200})"
        ) from None


def _call_the_roll(addresses: list[str], own: str) -> None:
    """Waits until all have called the chief. TensorFlow would wait an hour, deaf to Ctrl-C."""
    host, _, port = addresses[0].rpartition(":")
    chief, deadline = (host.strip("[]"), int(port)), time.monotonic() + PATIENCE_SECONDS
    if own != addresses[0]:
        with _connect(chief, deadline) as call:
            if not call.recv(1):
                raise TimeoutError("the chief gave up")
        return
    with ExitStack() as stack:
        calls = []
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server(("", int(port)), family=family) as server:
            for _ in addresses[1:]:
                server.settimeout(max(0.01, deadline - time.monotonic()))
                calls.append(stack.enter_context(server.accept()[0]))
        for call in calls:
            call.sendall(b"1")


def _connect(address: tuple[str, int], deadline: float) -> socket.socket:
    while True:
        try:
            return socket.create_connection(address, max(1, deadline - time.monotonic()))
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
