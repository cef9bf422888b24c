"""The decorators for loops that numba compiles on first use, and then keeps on disk."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
HERE = Path(__file__)

# Sums may be regrouped, which lets loops over instruments use vector instructions. NaN still
# marks a lost reading, and each unit's arithmetic is its own whatever the batch.
REGROUPED = {"reassoc", "contract", "nsz"}


def exact(function: Function, **options: Any) -> Function:
    loop = njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        loop._cache = _Cache(function)
    return cast(Function, loop)


def compiled(function: Function) -> Function:
    return exact(function, fastmath=REGROUPED)


# These are for functions that only compiled loops call. An inner one makes no array, and so is
# spared counting its arrays' references, which costs several times its arithmetic.
nested = register_jitable(error_model="numpy", fastmath=REGROUPED)
inner = register_jitable(forceinline=True, _nrt=False, error_model="numpy", fastmath=REGROUPED)


class _Cache(FunctionCache):
    """Numba's own watches only a loop's file, though a loop has code and constants from others."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _last_edit()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing the whole compiler, which takes longer than all the loading."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context) or _announce()


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("corewatch: compiling, once only; it can take half a minute", file=sys.stderr)


@cache
def _last_edit() -> float:
    files = [file for name in ("models", "alarms") for file in (HERE.parent / name).rglob("*.py")]
    return max(each.stat().st_mtime for each in [HERE, *files])
