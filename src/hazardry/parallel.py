"""Threads over blocks of rows. Kernels and NumPy release the GIL, so blocks run side by side."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_shared_out = ContextVar("shared_out", default=False)  # whether this is one of several tasks already
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@cache
def thread_count() -> int:
    """The cores that this process may use, container quotas included."""
    import joblib

    return int(joblib.cpu_count())


def even_size(count: int, most: int) -> int:
    """The size of equal parts of at most this size. If several are needed, their number is even."""
    return most if count <= most else math.ceil(count / (2 * math.ceil(count / (2 * most))))


def as_task(function: Callable[..., _Out], *arguments: object) -> _Out:
    """Call it as one of several tasks that share the cores, so that it starts no threads of its own."""
    token = _shared_out.set(True)
    try:
        return function(*arguments)
    finally:
        _shared_out.reset(token)


def _submit(pool: ThreadPoolExecutor, function: Callable[..., _Out], *arguments: object) -> Future[_Out]:
    """In the caller's context, which holds NumPy's settings for errors."""
    return pool.submit(copy_context().run, as_task, function, *arguments)


def thread_map(function: Callable[[_In], _Out], items: Iterable[_In], ahead: int = 2) -> Iterator[_Out]:
    """Yield `function` of each item, in order. Only `ahead` items for each thread are in memory at once."""
    _keep_freed_memory()
    rest = iter(items)
    head = list(islice(rest, 2))
    if len(head) < 2 or _shared_out.get() or thread_count() == 1:
        yield from map(function, chain(head, rest))
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        pending: deque[Future[_Out]] = deque(_submit(pool, function, item) for item in head)
        head.clear()
        for item in rest:
            pending.append(_submit(pool, function, item))
            if len(pending) > ahead * thread_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do some work on another thread while the block runs, and wait for it at the end."""
    if _shared_out.get() or thread_count() == 1:
        yield
        work()
        return
    with ThreadPoolExecutor(1) as pool:
        done = _submit(pool, work)
        yield
        done.result()


@cache
def _keep_freed_memory() -> None:
    """Spare each block the page faults of its working arrays, which take up to a fifth of a pass.

    glibc hands freed memory back to the system at once, until it has seen one large array freed: see
    M_MMAP_THRESHOLD in mallopt(3). This one is never touched, so it costs nothing anywhere.
    """
    np.empty(30 << 20, np.uint8)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our matrices are small and our threads are over blocks, so BLAS threads would only compete.

    The limit is the whole process's, so the first caller sets it and the last one to leave lifts it.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@cache
def _controller() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
