"""scikit-learn estimators, thin over `Estimator`."""

import os
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from adanet_keras.estimator import Estimator
from adanet_keras.search.run import RECORD
from adanet_keras.subnetworks import Generator


class _AdaNet(BaseEstimator):
    def __init__(
        self,
        *,
        time_limit: float | None = None,
        max_iterations: int | None = None,
        generator: Generator | str = "auto",
        trees: bool = False,
        folds: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        model_dir: str | os.PathLike[str] | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.max_iterations = max_iterations
        self.generator = generator
        self.trees = trees
        self.folds = folds
        self.random_state = random_state
        self.model_dir = model_dir
        self.options = options

    def _train(self, X: Any, labels: np.ndarray, sample_weight: Any, task: str) -> Self:
        rows, seed = self._rows(X, reset=True), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        names = ("time_limit", "max_iterations", "generator", "trees", "folds")
        options: dict[str, Any] = {name: getattr(self, name) for name in names}
        options |= {"seed": seed, "task": task}
        options |= {"quiet": True, "tensorboard": self.model_dir is not None}
        scratch = tempfile.TemporaryDirectory(prefix="adanet_") if self.model_dir is None else None
        model_dir: Any = scratch.name if scratch else self.model_dir
        estimator = Estimator(model_dir, **options | (self.options or {}))
        self.estimator_ = estimator.train((rows, labels), sample_weight=sample_weight)
        self._scratch = scratch
        return self

    def _rows(self, X: Any, reset: bool = False) -> Any:
        """Returns the features as `Estimator` takes them. A frame keeps its columns' types."""
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            X = check_array(
                np.array(X, object) if isinstance(X, list) else X,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                allow_nd=True,
                ensure_min_samples=2 if reset else 1,
                estimator=self,
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, pd.DataFrame) and not hasattr(self, "feature_names_in_"):
            return X.set_axis(range(X.shape[1]), axis=1)
        return X

    def _labels(self, y: Any, dtype: Any) -> np.ndarray:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.non_deterministic = self.time_limit is not None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Holds the run's files in place of the live model, so a pickle needs no directory."""
        state = dict(super().__getstate__())
        state.pop("_scratch", None)
        if estimator := state.pop("estimator_", None):
            names = (RECORD, *estimator.run.files)
            state["_files"] = {name: (estimator.model_dir / name).read_bytes() for name in names}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        files = state.pop("_files", None)
        super().__setstate__(state)
        if files:
            self._scratch = tempfile.TemporaryDirectory(prefix="adanet_")
            for name, content in files.items():
                path = Path(self._scratch.name, name)
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            self.estimator_ = Estimator.load(self._scratch.name)


class AdaNetClassifier(ClassifierMixin, _AdaNet):
    """Searches for an AdaNet ensemble that predicts classes.

    Args:
        time_limit, max_iterations, generator, trees, folds: As for `Estimator`.
        random_state: The seed.
        model_dir: Where to keep the run. By default a temporary directory, which lasts as long as
            the fit.
        options: Any other arguments of `Estimator`, by name.

    Attributes:
        estimator_: The trained `Estimator`. Its classes are positions in `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Searches on an array, a sparse matrix or a frame of any columns."""
        y = column_or_1d(self._labels(y, None), warn=True)
        # Sorting every row's string would take seconds that the time limit does not see.
        codes, distinct = pd.factorize(y, use_na_sentinel=False)
        check_classification_targets(codes if isinstance(distinct[0], str) else y)
        classes, places = np.unique(distinct, return_inverse=True)
        self._train(
            X, places[codes], sample_weight, "binary" if len(classes) == 2 else "multiclass"
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns [rows, classes], in the order of `classes_`."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict_proba(rows))

    def predict(self, X: Any) -> np.ndarray:
        """Returns each row's likeliest class."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]


class AdaNetRegressor(RegressorMixin, _AdaNet):
    """Searches for an AdaNet ensemble that predicts quantities; see `AdaNetClassifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Searches on an array, a sparse matrix or a frame; `y` may have several columns."""
        return self._train(X, self._labels(y, np.float64), sample_weight, "regression")

    def predict(self, X: Any) -> np.ndarray:
        """Returns [rows], or [rows, labels] if `y` had several columns."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict(rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
