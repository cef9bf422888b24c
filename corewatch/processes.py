"""Work that prints, done in several processes. What each part prints waits in a file of its own."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, BinaryIO

Work = Callable[[Any], int]

_work: Work  # of this process, if it is one of the pool


def outputs(
    prepare: Callable[[], Work], parts: Sequence[Any], jobs: int
) -> Generator[tuple[BinaryIO, int], None, None]:
    """Each part's output and result, in order. Work keeps only a little ahead of the taker."""
    context = multiprocessing.get_context("spawn")  # polars does not survive a fork
    with TemporaryDirectory() as folder:
        pool = ProcessPoolExecutor(jobs, context, _start, (prepare,))
        waiting, paths = deque[Future[int]](), [Path(folder, str(n)) for n in range(len(parts))]
        try:
            for done, path in enumerate(paths):
                for at in range(done + len(waiting), min(done + 2 * jobs, len(parts))):
                    waiting.append(pool.submit(_run, parts[at], paths[at]))
                result = waiting.popleft().result()
                with path.open("rb") as output:
                    yield output, result
                path.unlink()
        except BrokenProcessPool as error:
            raise ChildProcessError("a process died; if memory is short, try --jobs 1") from error
        finally:
            pool.shutdown(cancel_futures=True)


def _start(prepare: Callable[[], Work]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent winds the pool up
    Thread(target=_end_with_parent, daemon=True).start()
    _work = prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(part: Any, path: Path) -> int:
    with (
        path.open("w", encoding=sys.stdout.encoding, errors="backslashreplace") as output,
        redirect_stdout(output),
    ):
        return _work(part)
