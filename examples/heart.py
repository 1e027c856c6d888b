"""The Stanford heart transplant programme: a covariate that changes during follow-up."""

from pathlib import Path

import hazardry as hz

DATA = Path(__file__).parents[1] / "tests" / "data" / "reference"


def main(draws=200):
    data = hz.read(DATA / "heart.csv")
    y = hz.events(data.stop, data.event, start=data.start, id=data.id)
    model = hz.Hazard(draws=draws).fit(data[["age", "surgery", "transplant"]], y)

    print("The hazard ratio of having had a transplant, by day:")
    print(hz.contrast(model, {"transplant": 1}, {"transplant": 0}, [30, 100, 365], level=0.95))

    print("\nSurvival at age 48 (coded 0), with a transplant on day 50:")
    path = {"age": [0, 0], "surgery": [0, 0], "transplant": [0, 1]}
    survival = hz.predict_path(model, path, [30, 50, 100, 365], start=[0, 50], level=0.95)
    print(survival)
    return survival


if __name__ == "__main__":
    main()
