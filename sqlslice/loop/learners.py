"""Fits XGBoost or a scikit-learn estimator, and stores and restores what it has learnt."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from sqlslice.errors import DataError, LimitError, OptionError, require, suggest
from sqlslice.loop.encoding import Encoding
from sqlslice.loop.layout import Layout
from sqlslice.loop.models import Model, estimator_failures, needs_probabilities
from sqlslice.loop.task import Task

CLASS_LIMIT = 1_000
MAX_INDICATORS = 100  # for each category column
THREADS_FROM = 100_000  # below this, threads gain little, and on a busy machine they wait for each other
XGBOOST_DEFAULTS = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 5}
_SET_BY_THE_LOOP = {"enable_categorical", "feature_types", "missing", "callbacks", "early_stopping_rounds"}


class Learner:
    """XGBoost, whose models are stored in its own format."""

    description: str | None = None
    problem: str | None = None
    has_probabilities = True

    def __init__(self, task: Task) -> None:
        require("sklearn", "loop")
        self._xgboost = require("xgboost", "loop")
        known = sorted(self._xgboost.XGBRegressor().get_params().keys() - _SET_BY_THE_LOOP)
        for name in task.xgboost.keys() - known:
            raise OptionError(f"In 'xgboost', there is no key {name!r}. {suggest(name, known)}")
        objective = {"objective": "reg:absoluteerror"} if task.loss == "absolute" else {}
        self._parameters = {**XGBOOST_DEFAULTS, **objective, "random_state": task.seed, **task.xgboost}

    def check(self, problem: str, loss: str) -> None:
        """Refuse what this learner cannot do."""
        if self.problem not in (None, problem):
            raise OptionError(f"The estimator is for {self.problem}, but problem is {problem!r}. Change one.")
        if needs_probabilities(loss) and not self.has_probabilities:
            raise OptionError("The log loss needs predict_proba, which the estimator lacks. Use 'zero-one'.")

    def fit(self, rows: pl.DataFrame, layout: Layout, problem: str, earlier: Model | None = None) -> Model:
        """With an `earlier` model, add trees to it; a new class makes that impossible."""
        classes = _classes(rows, layout, problem)
        earlier = earlier if earlier and earlier.classes == classes else None
        encoding = ((earlier and earlier.encoding) or Encoding(layout.kinds, {})).extended(rows)
        model = Model(self._unfitted(encoding, classes), layout, encoding, classes)
        if len(rows) < THREADS_FROM and "n_jobs" not in self._parameters:
            model.estimator.set_params(n_jobs=1)
        with estimator_failures():
            start = earlier.estimator.get_booster() if earlier else None
            model.estimator.fit(model.inputs(rows), model.targets(rows), xgb_model=start)
        return model

    def dump(self, model: Model) -> tuple[bytes | None, str | None]:
        """The trees, and what they need to read a row."""
        codebook = {"categories": model.encoding and model.encoding.categories, "classes": model.classes}
        return bytes(model.estimator.get_booster().save_raw("ubj")), json.dumps(codebook)

    def restore(self, layout: Layout, trees: bytes, codebook: str) -> Model:
        stored = json.loads(codebook)
        encoding = Encoding(layout.kinds, stored["categories"])
        estimator = self._unfitted(encoding, stored["classes"])
        with estimator_failures():
            estimator.load_model(bytearray(trees))
        return Model(estimator, layout, encoding, stored["classes"])

    def _unfitted(self, encoding: Encoding, classes: list[str] | None) -> Any:
        kind = self._xgboost.XGBRegressor if classes is None else self._xgboost.XGBClassifier
        types = ["c" if is_code else "q" for is_code in encoding.is_code]
        return kind(**self._parameters, enable_categorical=True, feature_types=types)


class EstimatorLearner(Learner):
    """Any scikit-learn estimator. Its models are not stored, since only pickle could do that."""

    def __init__(self, task: Task, estimator: Any, encode: bool | None) -> None:
        self._base = require("sklearn.base", "loop")
        if not isinstance(estimator, self._base.BaseEstimator) or not hasattr(estimator, "predict"):
            raise OptionError(f"estimator is a {type(estimator).__name__}; expected one such as Ridge().")
        if task.warm_start or task.xgboost:
            raise OptionError("warm_start and xgboost are for the default model. Remove them, or estimator.")
        self._estimator = self._base.clone(estimator)
        parameters = self._estimator.get_params()
        unseeded = [
            name for name, value in parameters.items() if name.endswith("random_state") and value is None
        ]
        self._estimator.set_params(**dict.fromkeys(unseeded, task.seed))
        picks_columns = any(hasattr(value, "transformers") for value in parameters.values())
        self._encode = not picks_columns if encode is None else encode
        self.problem = "classification" if self._base.is_classifier(estimator) else "regression"
        self.has_probabilities = hasattr(estimator, "predict_proba")
        spelled = self._base.BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6)
        self.description = re.sub(r" at 0x\w+|\s", "", spelled) + ("" if self._encode else ", not encoded")

    def fit(self, rows: pl.DataFrame, layout: Layout, problem: str, earlier: Model | None = None) -> Model:
        estimator = self._base.clone(self._estimator)
        encoding = Encoding(layout.kinds, {}).extended(rows) if self._encode else None
        estimator = _after_preparation(estimator, encoding) if encoding else estimator
        model = Model(estimator, layout, encoding, _classes(rows, layout, problem))
        with estimator_failures():
            estimator.fit(model.inputs(rows), model.targets(rows))
        return model

    def dump(self, model: Model) -> tuple[bytes | None, str | None]:
        return None, None


def _after_preparation(estimator: Any, encoding: Encoding) -> Any:
    """Dense numbers from 0 to 1 without gaps, which every estimator takes."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_INDICATORS, sparse_output=False)
    is_code = np.array(encoding.is_code)
    steps = (make_pipeline(filled, MinMaxScaler()), ~is_code), (indicators, is_code)
    return make_pipeline(make_column_transformer(*steps), estimator)


def _classes(rows: pl.DataFrame, layout: Layout, problem: str) -> list[str] | None:
    if problem == "regression":
        return None
    classes = rows.get_column(layout.target).unique().sort()
    if len(classes) > CLASS_LIMIT:
        raise LimitError(
            f"The target {layout.target!r} has {len(classes):,} classes; the limit is {CLASS_LIMIT:,}. "
            "If it is a quantity, set problem to 'regression'."
        )
    if len(classes) < 2:
        raise DataError(f"Every training row has the class {classes[0]!r}; expected two classes or more.")
    return classes.to_list()
