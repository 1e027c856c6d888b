"""Monoclonal gammopathy: patients may progress to a malignancy (pcm), and die with or without it."""

from pathlib import Path

import hazardry as hz

DATA = Path(__file__).parents[1] / "tests" / "data" / "reference"


def main(draws=200):
    data = hz.read(DATA / "mgus2_illness_death.csv")
    y = hz.transitions(data.exit, data.to, "censored", from_state=data["from"], start=data.entry, id=data.id)
    model = hz.MultiState(draws=draws).fit(data[["age", "sex"]], y)
    woman = {"age": 70, "sex": "F"}

    print("Where a woman diagnosed at 70 is after 60 and 120 months:")
    states = model.state_probabilities(woman, [60, 120], level=0.95)
    print(states)

    print("\nHer chance of having progressed, and of having died, by 120 months:")
    print(model.cumulative_incidence(woman, 120, level=0.95))

    print("\nWhere she is at 72 months, if she has progressed by 60:")
    print(model.state_probabilities(woman, 72, initial="pcm", given=60))
    return states


if __name__ == "__main__":
    main()
