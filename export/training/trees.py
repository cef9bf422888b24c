"""Trains the boosted trees that tag each window with a scenario."""

import lightgbm
import numpy as np
import onnx
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

from export.data.dataset import FAINTEST_FAULT, Run
from export.progress import tracked
from export.training.streams import Epoch, Streams, Wear
from monitor.models.windows import Scaling
from monitor.plant import Plant

ROWS = 500_000
ROUNDS = 50
SETTINGS = {
    "objective": "multiclass",
    "learning_rate": 0.2,
    "num_leaves": 24,
    "max_depth": 8,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 5,
    "max_delta_step": 2,
    "feature_fraction": 0.3,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def train_trees(
    plant: Plant, runs: list[Run], scaling: Scaling, effort: float, seed: int
) -> lightgbm.Booster:
    streams = Streams(
        plant, runs, Wear(0.7, 0.15, 0.2, healthy=0.4, in_manoeuvre=0.25, pairs=0), seed
    )
    tables: list[np.ndarray] = []
    labels: list[np.ndarray] = []
    while sum(map(len, labels)) < ROWS * min(effort, 1):
        epoch = streams.epoch()
        rows = _sample(epoch, streams.rng)
        parts = np.array_split(rows, len(rows) // 1024 + 1)
        tables += [epoch.features(scaling, part).table for part in parts]
        labels.append(epoch.label[rows])
    settings = SETTINGS | {"num_class": len(plant.labels), "seed": seed}
    data = lightgbm.Dataset(np.concatenate(tables), np.concatenate(labels), params=settings)
    booster = lightgbm.Booster(settings, data)
    for _ in tracked(range(ROUNDS), "Scenario trees"):
        booster.update()
    return booster


def _sample(epoch: Epoch, rng: np.random.Generator) -> np.ndarray:
    """Most of a fault's first snapshots, and a thinning share of the later ones."""
    share = np.where(epoch.age > 0, 0.025 + 1.5 / (epoch.age.clip(1) + 1), 0.07)
    # A fault that cannot be seen yet would teach the trees to guess.
    visible = (epoch.sent > 0) & ((epoch.age == 0) | (epoch.departure > FAINTEST_FAULT))
    return np.flatnonzero(visible & (rng.random(len(share)) < share))


def trees_to_onnx(booster: lightgbm.Booster) -> bytes:
    """A graph whose one output is the labels' probabilities."""
    table = FloatTensorType([None, booster.num_feature()])
    model: onnx.ModelProto = convert_lightgbm(booster, "tagger", [("table", table)], zipmap=False)
    del model.graph.output[0]
    return model.SerializeToString()
