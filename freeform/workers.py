"""Run independent jobs here, on local processes or on a Dask cluster, with the same results."""

import contextlib
import importlib
import itertools
import logging
import os
import signal
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

import loky
from tqdm import tqdm

from freeform.errors import FreeformError, InputError
from freeform.sampling.sampler import one_blas_thread
from freeform.version import fingerprint

_FEWEST_FOR_PROCESSES = 8
"""A process's imports take as long as several jobs do."""
_MOST_UNREAD = 200
_SECONDS_TO_CONNECT = 10


class Workers(contextlib.ExitStack):
    """`threads` is how many local cores to use. `scheduler` is a Dask address or client."""

    def __init__(
        self, threads: int | None = None, scheduler: Any = None, progress: bool = False
    ) -> None:
        super().__init__()
        if threads is not None and threads < 1:
            raise InputError(f"threads: must be at least 1 (found {threads})")
        cores = loky.cpu_count()
        self._cores, self._progress = min(threads or cores, cores), progress
        self._executor = None if scheduler is None else self._cluster(scheduler)

    def each[Result](
        self, job: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], doing: str
    ) -> Iterator[tuple[int, Result | FreeformError]]:
        """Each task's place, and `job(*task, threads)` or its error, in the order that they end."""
        shown = None if self._progress and tasks else True
        with tqdm(self._run(job, tasks), doing, len(tasks), leave=False, disable=shown) as bar:
            yield from bar

    def _run(self, job: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        waiting = enumerate(tasks)
        if self._executor is None:
            is_worth_it = self._cores > 1 and len(tasks) >= _FEWEST_FOR_PROCESSES
            if is_worth_it:
                self._executor = self._processes(
                    min(self._cores, -(-len(tasks) // 2)), job.__module__
                )
            # While processes start, one job runs here, so that it alone waits for the compiler.
            for at, task in itertools.islice(waiting, 1 if is_worth_it else None):
                yield at, _outcome(job, *task, self._cores)
        running: dict[futures.Future[Any], int] = {}
        while self._executor is not None:
            for at, task in itertools.islice(waiting, _MOST_UNREAD - len(running)):
                running[self._executor.submit(_elsewhere, fingerprint(), job, *task, 1)] = at
            if not running:
                break
            for done in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                yield running.pop(done), _result(done)

    def _processes(self, count: int, module: str) -> futures.Executor:
        start = {"initializer": _prepare, "initargs": (module, os.getpid())}
        pool = loky.ProcessPoolExecutor(count, env={"OPENBLAS_NUM_THREADS": "1"}, **start)
        self.callback(pool.shutdown, kill_workers=True)
        with _ignoring_interrupts():
            pool.submit(int)
        return pool

    def _cluster(self, scheduler: Any) -> futures.Executor:
        try:
            import distributed
        except ImportError:
            advice = "pip install 'freeform-lens[cluster]'"
            raise InputError(f"scheduler: Dask is not installed; run {advice}") from None
        if not isinstance(scheduler, distributed.Client):
            # Dask logs a traceback for a lost scheduler, which is reported here in words.
            for log in map(logging.getLogger, ("distributed", "distributed.client")):
                self.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL)
            try:
                client = distributed.Client(
                    scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = f"no Dask scheduler answers at {scheduler} ({error})"
                raise InputError(f"scheduler: {cause}") from None
            scheduler = self.enter_context(client)
        if not scheduler.nthreads():
            logging.getLogger("freeform").warning("Waiting for the cluster's first worker.")
        executor = scheduler.get_executor(pure=False)
        self.callback(executor.shutdown, wait=False)
        return executor


@contextlib.contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Ctrl-C reaches every process, but only the parent should answer; children inherit this."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _prepare(module: str, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    # tqdm's own lock is a semaphore, which a stopped process would leak.
    tqdm.set_lock(threading.RLock())
    importlib.import_module(module)


def _outcome(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except FreeformError as error:
        return error


def _elsewhere(code: str, job: Callable[..., Any], *arguments: Any) -> Any:
    if code != fingerprint():
        raise InputError("a worker has another version of freeform; install the same on all")
    # Never undone: a worker's other threads may still be running when this job ends.
    one_blas_thread()
    return _outcome(job, *arguments)


def _result(done: futures.Future[Any]) -> Any:
    try:
        return done.result()
    except FreeformError:
        raise
    except Exception as error:
        cause = textwrap.shorten(repr(error), 200)
        raise InputError(
            f"a worker or its scheduler failed ({cause}). Check that each has freeform and enough "
            "memory, and run this again."
        ) from error
