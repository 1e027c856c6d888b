"""Channing House: age in months is the time scale, so residents enter late."""

from pathlib import Path

import hazardry as hz

DATA = Path(__file__).parents[1] / "tests" / "data" / "reference"


def main(draws=200):
    data = hz.read(DATA / "channing.csv")
    data["sex"] = data.gender.map({1: "man", 2: "woman"})
    y = hz.events(data.age, data.death, start=data.ageentry)
    model = hz.Hazard(draws=draws).fit(data[["sex"]], y)
    people, ages = {"sex": ["man", "woman"]}, [80 * 12, 90 * 12]

    # Very few entered young, so start from an age at which many were followed.
    print("Survival to 80 and 90 of a man (row 0) and a woman (row 1) who are alive at 68:")
    survival = hz.predict(model, people, ages, given=68 * 12, level=0.95)
    print(survival)

    print("\nKaplan-Meier, from the same age:")
    print(hz.kaplan_meier(y, ages, by=data.sex, given=68 * 12))

    print("\nTheir median age at death, in months:")
    print(hz.quantiles(model, people, given=68 * 12, level=0.95))
    return survival


if __name__ == "__main__":
    main()
