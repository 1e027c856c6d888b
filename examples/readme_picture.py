"""Draw docs/veteran.png. Run it from the top of the checkout."""

from matplotlib.figure import Figure

import hazardry as hz


def main(path="docs/veteran.png"):
    trial = hz.datasets.veteran()
    X, y = trial.drop(columns=["time", "status"]), hz.events(trial.time, trial.status)
    model = hz.Hazard(draws=200).fit(X, y)

    figure = Figure((11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    hz.plots.survival(model, X, y, by="karno", until=400, unit="days", ax=left)
    left.set_title("Survival by Karnofsky score, against Kaplan-Meier", loc="left")
    hz.plots.surface(model, X, y, covariate="karno", until=250, unit="days", ax=right)
    right.set_title("The hazard, pale where few are at risk", loc="left")
    right.set_ylabel("Karnofsky score")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
