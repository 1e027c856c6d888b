"""How the files of a fit were read, so that later files can be read alike."""

from dataclasses import dataclass, field

import pandas as pd

from ..errors import InputError

_PERCENTAGES = "hazardry_percentages"  # in a frame's attrs: the size of the largest, by column


@dataclass(frozen=True)
class Conventions:
    """Readers give this out as `Partitions.conventions`, and take it back as `Reading.fitted`.

    It settles only what a later file and its options leave open.
    """

    decimal: str | None = None
    date_order: str | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column; "" where its numbers were bare
    categorical: tuple[str, ...] = ()  # columns whose codes were read as they are written
    na_values: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column; "" stands for all
    # For a model of format 1, whose release read 45% as 45, 001 as 1, and NA beside any words as missing.
    first_release: bool = False

    def mark(self, frame: pd.DataFrame) -> None:
        """Note in a frame that was just read which of its numbers were written as percentages."""
        for name, unit in self.units.items():
            if unit == "%" and not self.first_release and frame[name].dtype.kind == "f":
                frame.attrs.setdefault(_PERCENTAGES, {})[name] = float(frame[name].abs().max())

    def refuse_rescaled(self, X: object, names: tuple[str, ...]) -> None:
        """Refuse a frame with 0.45 for 45%, if the model's release would have read 45 from its file."""
        if not (self.first_release and isinstance(X, pd.DataFrame)):
            return
        for name, largest in X.attrs.get(_PERCENTAGES, {}).items():
            if name in names and name in X.select_dtypes(float) and 0 < X[name].abs().max() <= largest:
                raise InputError(
                    f"hz.read now gives 0.45 for 45% in column {name!r}, but gave 45 when this model was "
                    "saved. Fit it again, or multiply the column by 100 and call X.attrs.clear()."
                )
