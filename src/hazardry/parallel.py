"""Threads over blocks of rows. Kernels and NumPy release the GIL, so blocks run side by side."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_WORKER = "hazardry-worker"
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@cache
def thread_count() -> int:
    """The cores that this process may use, container quotas included."""
    import joblib

    return int(joblib.cpu_count())


def thread_map(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """Yield `function` of each item, in order, with only a few items in memory at once."""
    _keep_freed_memory()
    rest = iter(items)
    head = list(islice(rest, 2))
    nested = threading.current_thread().name.startswith(_WORKER)
    if len(head) < 2 or nested or thread_count() == 1:
        yield from map(function, chain(head, rest))
        return
    pool = ThreadPoolExecutor(thread_count(), _WORKER)
    try:
        pending: deque[Future[_Out]] = deque(pool.submit(function, item) for item in head)
        head.clear()
        for item in rest:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * thread_count():  # one running and one waiting for each thread
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
