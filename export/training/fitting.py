"""The training loop of the neural networks, and their export to ONNX."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from export.progress import tracked
from export.training.gpu import Replayed, Source, pooled

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
# Where a processor has it, bfloat16 trains several times faster. Where not, it is far slower.
HALF = not GPU and torch.cpu._is_avx512_bf16_supported()
torch.backends.cuda.matmul.allow_tf32 = True  # a GPU's fast format for float32
RATE = 3e-3


def tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=DEVICE)


def sinh(values: Tensor) -> Tensor:
    """The ONNX exporter lacks torch's own."""
    growth = values.exp()
    return (growth - 1 / growth) / 2


def batches_of(source: Source, seed: int) -> Iterator[list[Tensor]]:
    if GPU:
        return pooled(source, seed, DEVICE)
    return ([tensor(each) for each in batch] for batch in source(seed))


def shuffled(rows: np.ndarray, batch: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), max(len(rows) // batch, 1))


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. torch's own always computes in bfloat16."""

    def __init__(self, matrices: list[Tensor], lr: Tensor) -> None:
        shapes = dict.fromkeys(each.shape for each in matrices)  # like ones are updated as a stack
        groups = [[each for each in matrices if each.shape == shape] for shape in shapes]
        super().__init__([{"params": group} for group in groups], {"lr": lr})

    def step(self) -> None:
        for group in self.param_groups:
            gradients = torch.stack([weight.grad for weight in group["params"]])
            momentum = group.setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 0.05)
            updates = _orthogonalised(gradients.lerp(momentum, 0.95)).float()
            updates *= 0.2 * max(gradients.shape[1:]) ** 0.5 * group["lr"]
            kept = 1 - 0.02 * group["lr"]
            for weight, update in zip(group["params"], updates, strict=True):
                weight.data.mul_(kept).sub_(update)


def _orthogonalised(stack: Tensor) -> Tensor:
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalised(stack.mT).mT
    stack = stack / (torch.linalg.matrix_norm(stack, keepdim=True) + 1e-12)
    stack = stack.to(torch.bfloat16 if HALF else torch.float32)
    for _ in range(5):  # a Newton-Schulz iteration, with the coefficients of Jordan et al.
        gram = stack @ stack.mT
        terms = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        stack = torch.baddbmm(stack, terms, stack, beta=3.4445)
    return stack


def fit(
    model: nn.Module,
    loss: Callable[..., Tensor],
    batches: Iterator[list[Tensor]],
    steps: int,
    title: str,
    fastest: float = RATE,
) -> None:
    """Minimise `loss(model's outputs, *targets)`, where a batch is (inputs, *targets)."""
    weights = list(model.to(DEVICE).train().parameters())
    rate = torch.zeros((), device=DEVICE)  # a tensor, so that a replayed step sees it change
    optimisers = [
        Muon([each for each in weights if each.ndim == 2], rate),
        torch.optim.Adam([each for each in weights if each.ndim != 2], rate, capturable=GPU),
    ]

    def learn(inputs: Tensor, *targets: Tensor) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=HALF):
            outputs = model(inputs)
        model.zero_grad()
        loss(outputs, *targets).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        for optimiser in optimisers:
            optimiser.step()

    take_step = Replayed(learn) if GPU else learn
    for step in tracked(range(steps), title):
        rate.fill_(fastest * min((step + 1) / 30, 1 - step / steps))
        take_step(*next(batches))
    model.eval()


def to_onnx(model: nn.Module, shape: Sequence[int], outputs: Sequence[str]) -> bytes:
    """The model with a free batch axis. `shape` is that of one sample."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is the one that keeps a GRU whole
        torch.onnx.export(
            model.cpu().eval(),
            (torch.zeros(2, *shape),),
            buffer,
            input_names=["planes"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ["planes", *outputs]},
            opset_version=18,
            dynamo=False,
        )
    return buffer.getvalue()
