"""The veterans' lung cancer trial: an effect that is strong early and fades."""

from pathlib import Path

import hazardry as hz

DATA = Path(__file__).parents[1] / "tests" / "data" / "reference"


def main(draws=200):
    data = hz.read(DATA / "veteran.csv")
    X, y = data[["karno", "age", "trt", "celltype"]], hz.events(data.time, data.status)
    model = hz.Hazard(draws=draws).fit(X, y)

    print("Which covariates matter, and whose effect changes with time:")
    print(hz.effects(model, X)[["covariate", "early_ratio", "late_ratio", "matters", "changes"]])

    print("\nThe hazard ratio of 10 more Karnofsky points, by day:")
    print(hz.contrast(model, {"karno": 65}, {"karno": 55}, [10, 90, 365], X=X, level=0.95))

    print("\nDays of life gained in the first year, at a score of 80 against 50:")
    gain = hz.contrast(
        model, {"karno": 80}, {"karno": 50}, 365, "restricted_mean", "difference", X=X, level=0.95
    )
    print(gain)
    return gain


if __name__ == "__main__":
    main()
