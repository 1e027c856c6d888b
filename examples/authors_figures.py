"""Draw the two examples of Comte, Gaïffas and Guilloux (2008).

python examples/authors_figures.py [FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import hazardry as hz


def histograms():
    """Gamma(5, 1) lifetimes, n = 100: the histogram estimate at each resolution, and the criterion."""
    data = hz.datasets.gamma_lifetimes()
    y = hz.events(data.time, data.event)
    times = np.linspace(0, data.time.max(), 1000)
    figure = Figure(figsize=(11, 6), layout="constrained")
    *panels, last = figure.subplots(2, 3).flat
    cells, criterion = [2, 4, 8, 16, 32], []
    for count, ax in zip(cells, panels, strict=True):
        model = hz.ProjectionHazard("histogram", dimensions=(count,)).fit(None, y)
        criterion.append(model.selection_.criterion[0])
        ax.plot(times, model.predict_hazard(None, times)[0], label="Estimate")
        ax.plot(times, hz.datasets.gamma_hazard(times), "k--", label="Truth")
        ax.set(title=f"{count} cells", xlabel="Time", ylabel="Hazard", ylim=(0, 2))
    panels[0].legend()
    last.plot([str(count) for count in cells], criterion, "o-")
    last.set(title="Contrast plus penalty", xlabel="Cells")
    return figure


def surfaces():
    """The hazard 3 t^2 exp(0.4 x), n = 1000: the estimated and true surfaces, and slices through them."""
    data = hz.datasets.weibull_lifetimes()
    model = hz.ProjectionHazard().fit(data[["x"]], hz.events(data.time, data.event))
    x, times = np.linspace(0, 1, 41), np.linspace(0, 1.4, 57)
    estimate, truth = model.predict_hazard(x[:, None], times), hz.datasets.weibull_hazard(x, times)
    figure = Figure(figsize=(10, 8), layout="constrained")
    top = max(estimate.max(), truth.max())
    for place, title, hazard in (
        (1, f"Estimate, dimensions {model.dimensions_}", estimate),
        (2, "Truth", truth),
    ):
        ax = figure.add_subplot(2, 2, place, projection="3d", azim=-130)
        ax.plot_surface(*np.meshgrid(times, x), hazard, cmap="viridis", vmin=0, vmax=top)
        ax.set(title=title, xlabel="Time", ylabel="x", zlabel="Hazard", zlim=(0, top))
    at_x, at_time = figure.add_subplot(2, 2, 3), figure.add_subplot(2, 2, 4)
    for colour, row, column in ("C0", 4, 20), ("C1", 36, 40):
        at_x.plot(times, estimate[row], colour, label=f"x = {x[row]:.1f}")
        at_x.plot(times, truth[row], colour + "--")
        at_time.plot(x, estimate[:, column], colour, label=f"t = {times[column]:.1f}")
        at_time.plot(x, truth[:, column], colour + "--")
    at_x.set(title="At fixed x (truth dashed)", xlabel="Time", ylabel="Hazard")
    at_time.set(title="At fixed time (truth dashed)", xlabel="x", ylabel="Hazard")
    at_x.legend()
    at_time.legend()
    return figure


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for draw in histograms, surfaces:
        path = folder / f"{draw.__name__}.png"
        draw().savefig(path, dpi=110)
        print(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw the authors' two examples.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("figures"))
    main(parser.parse_args().folder)
