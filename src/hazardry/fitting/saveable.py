"""What estimators and `MultiState` share: all that a fit finds is one storable object, `model_`."""

import html
import os
from typing import Any, Generic, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..data.audit import Audit
from ..model import file as storage
from ..model.process import Process
from .scoring import mean_log_likelihood

_Model = TypeVar("_Model", bound=Process)


class Saveable(BaseEstimator, Generic[_Model]):
    """It is saved as its constructor's arguments and `model_`, so fitted attributes must read from that."""

    model_: _Model

    @property
    def _model(self) -> _Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def audit_(self) -> Audit:
        """What the data held, and what was dropped or changed."""
        return self._model.audit

    def score(self, X: object, y: object = None) -> float:
        """The log-likelihood per subject; higher is better.

        It uses increments of the cumulative hazard over a grid that all models of the same training data
        share, stops at the fitted range, and floors the hazard at 0.001 times the crude rate.
        """
        return mean_log_likelihood(self._model, X, y)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its draws, to a file that `hazardry.load` opens."""
        _ = self._model
        storage.write(self, path)

    def summary(self) -> str:
        """The fitted model in a few plain sentences."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        """For notebooks. scikit-learn's diagram would work out every fitted attribute, and tell less."""
        text = f"{self!r}\n\n" + (
            f"{self.summary()}\n\n{self.audit_}" if hasattr(self, "model_") else "Not fitted."
        )
        return f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>'

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _to_record(self) -> dict[str, Any]:
        # One that is only another's argument, as the members of an aggregate are, has no model.
        return {"parameters": self.get_params(deep=False), "model": getattr(self, "model_", None)}

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> Self:
        estimator = cls(**record["parameters"])
        if record["model"] is not None:
            estimator.model_ = record["model"]
        return estimator
