"""The GRUS procedure: screen the inputs, train, rank them by SHAP, drop the weak, train again."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from export.data.dataset import Run, held_out
from export.training.fitting import DEVICE, batches_of, fit, tensor, to_onnx
from export.training.forecaster import (
    TAIL,
    Describe,
    Examples,
    ForecastNet,
    Loss,
    batches,
    describer,
    examples,
    forecastable,
)
from export.training.screening import pearson, permutation_scores, spearman
from export.training.shapley import importance, shap_values
from export.training.streams import Streams, Wear
from monitor.models.windows import PLANES, Scaling
from monitor.plant import Plant

STEPS = 26_000
FIRST_SHARE = 0.25  # of the steps; the second model starts from the first one's weights
UNRELATED = 0.05  # an input is screened out below this correlation with every forecast instrument
WEAK = 0.2  # an input is weak below this share of the mean SHAP importance
STAND_INS = 2
SURENESS = np.linspace(0.4, 1, 13)


def train_forecaster(
    plant: Plant,
    runs: list[Run],
    scaling: Scaling,
    validator: bytes | None,
    effort: float,
    seed: int,
) -> tuple[bytes, dict[str, Any]]:
    """The final model in ONNX, and a record of its training and its choice of inputs."""
    torch.manual_seed(seed)
    describe = describer(scaling, validator)
    training = [run for run in runs if run.part == "train"]
    sample = _sample(plant, held_out(runs), describe, seed)
    stream = batches_of(partial(batches, plant, training, scaling, validator), seed)
    model, loss, steps = ForecastNet(plant), Loss(plant, sample), int(STEPS * effort)

    linear, ranked = _correlations(plant, training)
    related = np.fmax(linear, ranked)
    needed = _needed(plant, related)
    screened = needed | (related.max(axis=0) >= UNRELATED)
    model.inputs[:] = torch.as_tensor(screened)
    fit(model, loss, stream, int(steps * FIRST_SHARE), "Forecaster, all inputs")
    first = _errors(model, loss, sample)

    shares, damage = _shap_shares(model, loss, sample, seed), _damage(model, loss, sample, seed)
    kept = screened & (needed | (shares >= WEAK / len(shares)) | (damage > 0.02 * first.mean()))
    model.inputs[:] = torch.as_tensor(kept)
    fit(model, loss, stream, steps - int(steps * FIRST_SHARE), "Forecaster, chosen inputs")
    _calibrate(model, sample)
    _temper(model, loss, sample)

    ranking = [
        {
            "tag": plant.tags[column],
            "shap_share": round(float(shares[column]), 5),
            "pearson": round(float(linear[:, column].max()), 3),
            "spearman": round(float(ranked[:, column].max()), 3),
            "permutation": round(float(damage[column]), 5),
            "kept": bool(kept[column]),
        }
        for column in np.argsort(-shares, kind="stable")
    ]
    scores = {"all_inputs": first, "chosen_inputs": _errors(model, loss, sample)}
    errors = {name: each.astype(float).round(4).tolist() for name, each in scores.items()}
    record = {"effort": effort, "device": DEVICE.type, "error_over_persistence": errors}
    exported = to_onnx(model, (PLANES, len(plant.tags)), ["changes", "hazards"])
    return exported, record | {"ranking": ranking}


def _sample(plant: Plant, runs: list[Run], describe: Describe, seed: int) -> Examples:
    streams = Streams(plant, runs, Wear(site=0.3, losses=0.25, late=0.05, noise=1), seed + 1)
    epoch = streams.epoch()
    return examples(plant, describe, epoch, streams.rng.permutation(forecastable(epoch))[:30_000])


def _correlations(plant: Plant, runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """Forecast instruments x inputs: the size of Pearson's and of Spearman's coefficient."""
    levels = plant.to_levels(np.concatenate([run.values[::5] for run in runs]))
    levels = np.where(np.isnan(levels), np.nanmean(levels, axis=0), levels)
    targets = plant.forecast_columns
    linear, ranked = (np.nan_to_num(np.abs(each(levels)))[targets] for each in (pearson, spearman))
    return linear, ranked


def _needed(plant: Plant, related: np.ndarray) -> np.ndarray:
    """The forecast instruments, the best stand-ins for each, and those that define an event."""
    needed = np.isin(plant.tags, plant.forecast.tags)
    needed[np.argsort(-related, axis=1)[:, : 1 + STAND_INS]] = True
    for event in plant.events:
        for comparisons in plant.rule(event.when).alternatives:
            needed[[each.column for each in comparisons]] = True
    return needed


@torch.no_grad()
def _errors(model: ForecastNet, loss: Loss, sample: Examples) -> np.ndarray:
    changes = model(tensor(sample.planes))[0]
    return loss.error(changes, tensor(sample.truth), tensor(sample.weight)).cpu().numpy()


def _damage(model: ForecastNet, loss: Loss, sample: Examples, seed: int) -> np.ndarray:
    few = Examples(*(each[:2000] for each in sample))

    def error(planes: np.ndarray) -> float:
        return float(_errors(model, loss, few._replace(planes=planes)).mean())

    return permutation_scores(error, few.planes, seed)


class _OneForecast(nn.Module):
    """One instrument's forecast change, weighed over the horizons as in the loss."""

    def __init__(self, model: ForecastNet, weights: Tensor, target: int) -> None:
        super().__init__()
        self.model, self.weights, self.target = model, weights.cpu(), target

    def forward(self, planes: Tensor) -> Tensor:
        return (self.model(planes)[0][:, 0] * self.weights)[:, self.target].mean(dim=1)


def _shap_shares(model: ForecastNet, loss: Loss, sample: Examples, seed: int) -> np.ndarray:
    inputs, background = sample.planes[:48], sample.planes[-500:]
    total = sum(
        importance(
            shap_values(
                _OneForecast(model.cpu(), loss.weights, target), inputs, background, seed=seed
            )
        )
        for target in range(len(loss.weights))
    )
    model.to(DEVICE)
    return total / np.sum(total)


@torch.no_grad()
def _calibrate(model: ForecastNet, sample: Examples) -> None:
    """Stretch each side of each band until the right share of held-out readings lies beyond it."""
    changes = model(tensor(sample.planes))[0].cpu().numpy()
    ratios = (sample.reading[:, None] - changes[:, :1]) / (changes[:, 1:] - changes[:, :1])
    stretch = np.nan_to_num(np.nanquantile(ratios, 1 - TAIL, axis=0), nan=1)
    model.stretch *= tensor(stretch.clip(0.5, 4))


@torch.no_grad()
def _temper(model: ForecastNet, loss: Loss, sample: Examples) -> None:
    """Soften each event's hazards to suit the held-out runs: training learns its own by heart."""
    planes, until, left = map(tensor, (sample.planes, sample.until, sample.left))
    misfits = []
    for sureness in SURENESS:
        model.sureness.fill_(sureness)
        events = zip(model(planes)[1].unbind(1), until.unbind(1), strict=True)
        misfits.append(
            [float(loss.events(hazards, ticks, left[:, 0])) for hazards, ticks in events]
        )
    model.sureness[:, 0] = tensor(SURENESS[np.argmin(misfits, axis=0)])
