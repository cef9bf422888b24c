"""Keeps a GPU busy with networks so small that making batches and launching kernels take longer."""

import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

MOST_WORKERS = 15  # each holds an epoch in memory
POOL = 2**19  # rows
BATCH = 8192
DRAWS = 3  # batches drawn for each one made
WARM_UP = 3  # steps that make the optimisers' state and the libraries' workspaces

# Endless batches, from a seed. It must pickle, to reach the workers.
Source = Callable[[int], Iterator[Sequence[np.ndarray]]]


class _Workers(IterableDataset):
    def __init__(self, source: Source, seed: int) -> None:
        self.source, self.seed = source, seed

    def __iter__(self) -> Iterator[list[Tensor]]:
        worker = get_worker_info()
        assert worker
        for batch in self.source((self.seed + 1) * 1000 + worker.id):
            yield [torch.as_tensor(each, dtype=torch.float32) for each in batch]


def pooled(source: Source, seed: int, device: torch.device) -> Iterator[list[Tensor]]:
    """Large batches, drawn from the latest rows that the processor's cores have made."""
    workers = int(np.clip((os.cpu_count() or 1) - 1, 1, MOST_WORKERS))
    loader = DataLoader(_Workers(source, seed), None, num_workers=workers, pin_memory=True)
    pools: list[Tensor] = []
    made = 0
    for fresh in loader:
        pools = pools or [torch.empty(POOL, *each.shape[1:], device=device) for each in fresh]
        places = torch.arange(made, made := made + len(fresh[0]), device=device) % POOL
        for pool, each in zip(pools, fresh, strict=True):
            pool[places] = each.to(device, non_blocking=True)
        for drawn in torch.randint(min(made, POOL), (DRAWS, BATCH), device=device):
            yield [pool[drawn] for pool in pools]


class Replayed:
    """Records a step's kernels as a CUDA graph, and from then on launches them in one call.

    The step must take tensors of the same shapes each time, and never wait for a result.
    """

    def __init__(self, step: Callable[..., None]) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *inputs: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                self.step(*inputs)
            torch.cuda.synchronize()
            return
        if self.calls == WARM_UP + 1:
            self.inputs = [each.clone() for each in inputs]
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="relaxed"):
                self.step(*self.inputs)
        for recorded, each in zip(self.inputs, inputs, strict=True):
            recorded.copy_(each)
        self.graph.replay()
