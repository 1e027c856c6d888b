"""The entry point. Nothing heavy is imported until a command runs, so that `--help` answers at once."""

import gc
import logging
import os
import signal
import sys
import threading
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from ..errors import HazardryWarning, InputError
from .parser import build_parser

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
PATIENCE = 2.0  # seconds of work before progress is shown


def main() -> NoReturn:
    # A job that is killed politely, or loses its terminal, cleans up as one that is interrupted does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # nohup ignores it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Two things that cost a short command a seventh of its time: full collections as modules load, and the
    # start of BLAS threads, which our own threads leave no work for.
    gc.set_threshold(20_000, 10, 1000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = run(sys.argv[1:])
    if status == PIPE_CLOSED:  # or Python would complain as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or Python would spend a quarter of a short command on collecting its modules
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    try:
        args = build_parser().parse_args(arguments or ["--help"])
    except SystemExit as exit:
        return int(exit.code or 0)
    module, function = args.handler.split(".")
    try:
        command = getattr(import_module(f".{module}", __package__), function)
        with _talking(args):
            command(args)
            sys.stdout.flush()
    except BrokenPipeError:
        return PIPE_CLOSED
    except (InputError, ImportError) as error:  # a missing extra names its install command
        return _refuse(error)
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _refuse("There is not enough memory. Use fewer rows, times or draws, or fit with --stream.")
    except KeyboardInterrupt:
        print("Interrupted. Earlier output is unchanged.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _refuse(message: object) -> int:
    _say("Error", message)
    return BAD_INPUT


def _say(kind: str, message: object) -> None:
    text = message.for_command_line() if isinstance(message, InputError | HazardryWarning) else message
    print(f"{kind}: {text}", file=sys.stderr)


@contextmanager
def _talking(args: Namespace) -> Iterator[None]:
    """Send progress and warnings to standard error. `args.notes` keeps our own warnings, for the report."""
    logger, handler, shown = logging.getLogger("hazardry"), _Progress(), set()
    args.notes = []

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            args.notes += [str(message)] * issubclass(category, HazardryWarning)
            _say("Note", message)

    level = logger.level
    logger.setLevel(logging.WARNING if args.quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", HazardryWarning)
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(handler)
        handler.close()
        logger.setLevel(level)


class _Progress(logging.Handler):
    """Keeps quiet through quick work. After that, it says each step, starting with the one under way."""

    def __init__(self) -> None:
        super().__init__()
        self._began, self._patient = time.monotonic(), True
        self._under_way: logging.LogRecord | None = None
        self._timer = threading.Timer(PATIENCE, self._speak_up)
        self._timer.start()

    def _speak_up(self) -> None:
        self._patient = False
        if self._under_way is not None:
            self.handle(self._under_way)

    def emit(self, record: logging.LogRecord) -> None:
        if self._patient:
            self._under_way = record
        else:
            print(f"[{time.monotonic() - self._began:4.0f} s] {record.getMessage()}", file=sys.stderr)

    def close(self) -> None:
        self._timer.cancel()
        super().close()
