"""The training loop of the neural networks, and their export to ONNX."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from export.progress import tracked

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the hardware has it, bfloat16 trains several times faster. Where not, it is far slower.
HALF = (
    torch.cuda.is_bf16_supported()
    if DEVICE.type == "cuda"
    else torch.cpu._is_avx512_bf16_supported()
)


def mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=HALF)


def tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=DEVICE)


def shuffled(rows: np.ndarray, batch: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), max(len(rows) // batch, 1))


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. torch's own always computes in bfloat16."""

    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.95))
                weight.data.mul_(1 - group["lr"] * 0.02)
                weight.data.sub_(update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if HALF else torch.float32)
    for _ in range(5):  # a Newton-Schulz iteration, with the coefficients of Jordan et al.
        gram = matrix @ matrix.T
        terms = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrix = torch.addmm(matrix, terms, matrix, beta=3.4445)
    return matrix


def fit(
    model: nn.Module,
    loss: Callable[..., Tensor],
    batches: Iterator[Sequence[np.ndarray]],
    steps: int,
    title: str,
    rate: float = 3e-3,
) -> None:
    """Minimise `loss(model's outputs, *targets)`, where a batch is (inputs, *targets)."""
    weights = list(model.to(DEVICE).train().parameters())
    optimisers = [
        Muon([each for each in weights if each.ndim == 2], rate),
        torch.optim.Adam([each for each in weights if each.ndim != 2], rate),
    ]
    for step in tracked(range(steps), title):
        inputs, *targets = map(tensor, next(batches))
        with mixed_precision():
            outputs = model(inputs)
        model.zero_grad()
        loss(outputs, *targets).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 30, 1 - step / steps)
            optimiser.step()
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
