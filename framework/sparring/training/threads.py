"""Holding torch to one thread."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Let torch use one thread for a while."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def helper_thread(name: str) -> ThreadPoolExecutor:
    """One lasting thread, in which torch starts no further ones. It ends when it is dropped."""
    return ThreadPoolExecutor(1, name, initializer=torch.set_num_threads, initargs=(1,))
