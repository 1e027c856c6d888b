"""The Veterans' Administration lung cancer trial. NOTICE.md, beside this file, has its licence."""

from pathlib import Path

import pandas as pd

VETERAN_CREDIT = (
    "Veterans' Administration lung cancer trial: Kalbfleisch and Prentice (1980), The Statistical Analysis "
    "of Failure Time Data. Taken from the R package survival 3.5-3 (Terry M. Therneau and contributors), "
    "LGPL (>= 2)."
)


def veteran_path() -> Path:
    """The bundled CSV file that `veteran` reads."""
    return Path(__file__).with_name("veteran.csv")


def veteran() -> pd.DataFrame:
    """A pandas frame of 137 men with lung cancer, of whom 128 died. `VETERAN_CREDIT` names the source.

    The outcome is `time` (days) and `status` (1 died, 0 censored). The covariates are `trt` (1 standard,
    2 test), `celltype` (text), `karno` (Karnofsky performance score; 100 is best), `diagtime` (months from
    diagnosis to randomisation), `age` (years) and `prior` (earlier therapy: 0 no, 10 yes).
    """
    return pd.read_csv(veteran_path())
