"""The systems that the table benchmark compares. Each runs in an environment of its own."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Gives class probabilities, in the order of the sorted classes, or values.
Predict = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Problem:
    """A training table. A label is a class index or a value, and `classes` is 0 for regression."""

    x: pd.DataFrame
    y: np.ndarray
    classes: int
    seconds: float | None
    cores: int
    folder: Path

    @property
    def task(self) -> str:
        return {0: "regression", 2: "binary"}.get(self.classes, "multiclass")

    @property
    def categories(self) -> list[str]:
        return list(self.x.select_dtypes(exclude="number"))

    def typed(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """Returns a function that gives text columns the training table's categories."""
        known = {name: [*self.x[name].dropna().unique(), "<other>"] for name in self.categories}

        def convert(rows: pd.DataFrame) -> pd.DataFrame:
            columns = {
                name: pd.Categorical(rows[name].where(rows[name].isin(values), "<other>"), values)
                for name, values in known.items()
            }
            return rows.assign(**columns)

        return convert

    def split(self, x: Any, y: np.ndarray) -> list[Any]:
        from sklearn.model_selection import train_test_split

        strata = self.y if self.classes else None
        return train_test_split(x, y, test_size=0.2, random_state=0, stratify=strata)

    def standardised(self) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Returns labels that suit a network, and the function that undoes that."""
        mean, scale = (0, 1) if self.classes else (self.y.mean(), self.y.std())
        return (self.y if self.classes else (self.y - mean) / scale), lambda p: p * scale + mean


def adanet(problem: Problem, **options: Any) -> Predict:
    import tensorflow as tf

    import adanet_keras

    tf.config.threading.set_intra_op_parallelism_threads(1)  # As the binary does.
    estimator = adanet_keras.Estimator(problem.folder, task=problem.task, quiet=True, **options)
    estimator.train(problem.x, problem.y, time_limit=problem.seconds, workers=problem.cores)
    return estimator.predict_proba if problem.classes else estimator.predict


def adanet_without(*families: str) -> Callable[[Problem], Predict]:
    def fit(problem: Problem) -> Predict:
        from adanet_keras.subnetworks import TableGenerator

        return adanet(problem, generator=TableGenerator(families))

    return fit


def autogluon(problem: Problem) -> Predict:
    from autogluon.tabular import TabularPredictor

    metric = "log_loss" if problem.classes else "rmse"
    model = TabularPredictor("_label", problem.task, metric, path=str(problem.folder), verbosity=0)
    table = problem.x.assign(_label=problem.y)
    model.fit(table, time_limit=problem.seconds, num_cpus=problem.cores, num_gpus=0)
    # Its documented steps for deployment: keep only the best model, and hold that in memory.
    model.delete_models(models_to_keep="best", dry_run=False)
    model.save_space()
    model.persist()
    return model.predict_proba if problem.classes else model.predict


def catboost(problem: Problem) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    typed, (labels, restore) = problem.typed(), problem.standardised()
    x, x_valid, y, y_valid = problem.split(typed(problem.x), labels)
    model = (CatBoostClassifier if problem.classes else CatBoostRegressor)(
        cat_features=problem.categories, thread_count=problem.cores, allow_writing_files=False
    )
    model.fit(x, y, eval_set=(x_valid, y_valid), early_stopping_rounds=50, verbose=False)
    model.save_model(str(problem.folder / "model.cbm"))
    method = model.predict_proba if problem.classes else model.predict
    return lambda rows: restore(method(typed(rows), thread_count=problem.cores))


def lightgbm(problem: Problem) -> Predict:
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    typed = problem.typed()
    x, x_valid, y, y_valid = problem.split(typed(problem.x), problem.y)
    kind = LGBMClassifier if problem.classes else LGBMRegressor
    model = kind(n_estimators=10_000, n_jobs=problem.cores, random_state=0, verbose=-1)
    model.fit(x, y, eval_set=[(x_valid, y_valid)], callbacks=[early_stopping(50, verbose=False)])
    model.booster_.save_model(problem.folder / "model.txt")
    return lambda rows: (model.predict_proba if problem.classes else model.predict)(typed(rows))


def realmlp(problem: Problem) -> Predict:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    typed, medians = problem.typed(), problem.x.median(numeric_only=True)
    kind = RealMLP_TD_Classifier if problem.classes else RealMLP_TD_Regressor
    metric = "cross_entropy" if problem.classes else "rmse"
    model = kind(device="cpu", n_threads=problem.cores, random_state=0, val_metric_name=metric)
    model.fit(typed(problem.x).fillna(medians), problem.y)
    (problem.folder / "model.pickle").write_bytes(pickle.dumps(model))
    method = model.predict_proba if problem.classes else model.predict
    return lambda rows: method(typed(rows).fillna(medians))


def _dense(problem: Problem) -> Callable[[pd.DataFrame], np.ndarray]:
    """Returns a function to standardised numbers and one-hot categories."""
    typed = problem.typed()
    numbers = problem.x.select_dtypes("number")
    mean, scale = numbers.mean(), numbers.std().replace(0, 1)

    def encode(rows: pd.DataFrame) -> np.ndarray:
        scaled = ((rows[mean.index] - mean) / scale).fillna(0)
        return pd.get_dummies(typed(rows).assign(**scaled)).to_numpy(np.float32)

    return encode


def keras_mlp(problem: Problem) -> Predict:
    import keras

    keras.utils.set_random_seed(0)
    encode, (labels, restore) = _dense(problem), problem.standardised()
    x, x_valid, y, y_valid = problem.split(encode(problem.x), labels)
    last = keras.layers.Dense(problem.classes or 1, "softmax" if problem.classes else None)
    model = keras.Sequential([*(keras.layers.Dense(256, "relu") for _ in range(2)), last])
    model.compile("adam", "sparse_categorical_crossentropy" if problem.classes else "mse")
    stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
    model.fit(x, y, 256, 500, 0, [stop], validation_data=(x_valid, y_valid))
    model.save(problem.folder / "model.keras")
    return lambda rows: restore(model.predict_on_batch(encode(rows)))


def autokeras(problem: Problem) -> Predict:
    import autokeras as ak
    import keras

    trials, seconds = 3, problem.seconds or 60

    class Deadline(keras.callbacks.Callback):
        """AutoKeras has no time limit, so its trials and its final fit each get a share."""

        def on_train_begin(self, logs: Any = None) -> None:
            self.end = time.monotonic() + seconds / (trials + 1)

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            self.model.stop_training |= time.monotonic() > self.end

    encode, (labels, restore) = _dense(problem), problem.standardised()
    labels = np.eye(problem.classes)[labels] if problem.classes > 2 else labels
    x, x_valid, y, y_valid = problem.split(encode(problem.x), labels)
    head = ak.ClassificationHead() if problem.classes else ak.RegressionHead()
    trials_folder = problem.folder.parent / f"{problem.folder.name}_trials"
    search = ak.AutoModel(ak.Input(), head, max_trials=trials, directory=trials_folder, seed=0)
    search.fit(x, y, validation_data=(x_valid, y_valid), callbacks=[Deadline()], verbose=0)
    model = search.export_model()
    model.save(problem.folder / "model.keras")

    def predict(rows: pd.DataFrame) -> np.ndarray:
        output = restore(model.predict_on_batch(encode(rows)))
        return np.hstack([1 - output, output]) if problem.classes == 2 else output

    return predict


@dataclass(frozen=True)
class System:
    """How to fit, what to import before the clock starts, and what its environment installs."""

    fit: Callable[[Problem], Predict]
    imports: str
    requirements: str = ""


OURS = "adanet_keras.estimator"
SYSTEMS = {
    "adanet": System(adanet, OURS),
    "adanet_trees": System(partial(adanet, trees=True), f"{OURS} lightgbm"),
    # The ablations.
    "no_bins": System(adanet_without("bins", "hats", "repeats", "shallow", "sparse"), OURS),
    "no_sparse": System(adanet_without("sparse"), OURS),
    "no_waves": System(adanet_without("fourier", "periodic"), OURS),
    "no_folds": System(partial(adanet, folds=1), OURS),
    "five_folds": System(partial(adanet, folds=5), OURS),
    "no_mixture": System(partial(adanet, strategy="solo"), OURS),
    "autogluon": System(
        autogluon,
        "autogluon.tabular lightgbm catboost xgboost torch",
        "autogluon.tabular[lightgbm,catboost]==1.6.3 xgboost-cpu torch==2.13.0",
    ),
    "catboost": System(catboost, "catboost", "catboost==1.2.10"),
    "lightgbm": System(lightgbm, "lightgbm", "lightgbm==4.7.0"),
    "realmlp": System(realmlp, "pytabkit", "pytabkit==1.8.0 torch==2.13.0"),
    "autokeras": System(autokeras, "autokeras", "autokeras==3.0.0 tensorflow tensorboard"),
    "keras_mlp": System(keras_mlp, "keras", "tensorflow keras"),
}
