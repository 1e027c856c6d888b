"""A generated table comes back the same, or is refused with the column and the option that settles it."""

import csv
import datetime
import io
import random
import re
from decimal import Decimal

import pandas as pd
import pytest

import hazardry as hz

NAMES = ["days", "Fee (€)", "last seen", "x1", "a;b", "Größe", "n, total", "2nd visit"]
WORDS = ["basic", "Málaga", "a, b", 'the "pro"', "None", "x;y", "A1", "two\nlines"]
ABOVE = [[], [["Export"], []], [["# made by hand"], ["# site", "north"]], [["Report of 2024-01-31"]]]
CLOCKS = ["", "", " %H:%M", " %I:%M %p"]
DAYS = {
    "dmy": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y-%m-%d", "%d %b %Y"],
    "mdy": ["%m/%d/%Y", "%m-%d-%Y", "%Y/%m/%d", "%B %d, %Y", "%d-%b-%Y"],
}


def numbers(rng, rows, decimal, order):
    places, size = rng.choice([0, 1, 2, 3, 3, 5]), rng.choice([1, 3, 4, 7])
    unit = rng.choice(["{}", "{}", "{}", "{}%", "{} kg", "{} €"])
    # A lone 1.234 is a decimal, as the manual says, so points go between thousands only before a comma.
    group = rng.choice(["", " ", "," if decimal == "." else "." if places else ""])
    values = [
        Decimal(rng.randint(-(10**size) // 4, 10**size) * 10**places + rng.randrange(10**places)).scaleb(
            -places
        )
        for _ in range(rows)
    ]
    marks = str.maketrans({",": group, ".": decimal})
    cells = [unit.format(f"{value:,f}".translate(marks)) for value in values]
    return [float(value / 100 if "%" in unit else value) for value in values], cells


def dates(rng, rows, decimal, order):
    clock, last_day = rng.choice(CLOCKS), rng.choice([12, 28])
    style = rng.choice(DAYS[order]) + clock
    values = [
        datetime.datetime(rng.randint(1920, 2040), rng.randint(1, 12), rng.randint(1, last_day))
        + datetime.timedelta(minutes=rng.randrange(1440) if clock else 0)
        for _ in range(rows)
    ]
    return values, [value.strftime(style) for value in values]


def words(rng, rows, decimal, order):
    pool = rng.choice([WORDS, ["001", "010", "02"], ["EU", "APAC", "NA"]])
    values = [pool[0], *rng.choices(pool, k=rows - 1)]
    return values, list(values)


def generated(rng):
    decimal, order, rows = rng.choice(".,"), rng.choice(["dmy", "mdy"]), rng.choice([1, 2, 5, 30])
    table, written = {}, []
    for name in rng.sample(NAMES, rng.randint(2, 5)):
        table[name], cells = rng.choice([numbers, numbers, dates, words])(rng, rows, decimal, order)
        if written and rows > 2:  # The first column is full, so that no row is empty.
            gap = rng.randrange(1, rows)
            table[name][gap], cells[gap] = None, rng.choice(["", "NULL", "N/A"])
        written.append([name, *cells])
    text = io.StringIO()
    quoting, separator = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(",;\t|")
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerows([*rng.choice(ABOVE), *zip(*written, strict=True)])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return table, content, {"decimal": decimal, "date_order": order, "separator": separator}


def read(path, columns, **options):
    frame = hz.read(path, columns, **options)
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


@pytest.mark.parametrize("seed", range(60))
def test_a_table_comes_back_the_same_or_is_refused_by_name(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "data.csv"
    table, content, options = generated(rng)
    path.write_bytes(content)
    try:
        found = read(path, rng.choice([None, list(table)]))
    except hz.InputError as error:
        assert re.search(r"Column '.+' .*--(decimal|date-order)|[Rr]ow \d.*--separator", str(error))
        found = read(path, list(table), **options)
    assert found == table
