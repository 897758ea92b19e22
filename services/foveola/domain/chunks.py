"""Spread torch work on small tensors over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor


def map_chunks(function: Callable[[Tensor], Tensor], chunks: Sequence[Tensor]) -> list[Tensor]:
    """`map` in inference mode. On a CPU each of torch's threads takes whole chunks.

    Left to itself torch splits every operation, and its threads spin while they wait for each other.
    That is slower on a quiet machine, and tens of times slower on a busy one.
    """
    threads, function = torch.get_num_threads(), torch.inference_mode()(function)
    if threads == 1 or chunks[0].device.type != "cpu":
        return list(map(function, chunks))
    try:
        with ThreadPoolExecutor(threads, initializer=partial(torch.set_num_threads, 1)) as pool:
            return list(pool.map(function, chunks))
    finally:
        torch.set_num_threads(threads)
