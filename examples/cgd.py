"""Chronic granulomatous disease: infections recur, so the answers are counts."""

from pathlib import Path

import hazardry as hz

DATA = Path(__file__).parents[1] / "tests" / "data" / "reference"


def main(draws=200):
    data = hz.read(DATA / "cgd.csv")
    y = hz.events(data.tstop, data.status, start=data.tstart, id=data.id)
    model = hz.Hazard(draws=draws).fit(data[["treat"]], y)

    print("Expected infections per child on placebo (row 0) and interferon (row 1), by day:")
    counts = hz.predict(model, {"treat": ["placebo", "rIFN-g"]}, [100, 200, 300], level=0.95)
    print(counts)

    print("\nThe observed mean counts:")
    print(hz.nelson_aalen(y, [100, 200, 300], by=data.treat))

    print("\nInfections in 300 days on interferon, as a share of those on placebo:")
    print(hz.contrast(model, {"treat": "rIFN-g"}, {"treat": "placebo"}, 300, "expected_count", level=0.95))
    return counts


if __name__ == "__main__":
    main()
