"""How hot loops are compiled and spread over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def jit(function: Function) -> Function:
    """Compile on first use, keep the code on disk, and release the GIL so that `in_threads` helps."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all cores, for work that releases the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))
