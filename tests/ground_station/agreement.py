"""The check that a flight's tiles, charts, tables, CSV and JSON all say the same."""

import csv
import html
import json
import re

import numpy as np
import pytest

import uavmec

LABELS = {
    "delay_s": "Mean delay",
    "worst_user_delay_s": "Worst user's delay",
    "drop_fraction": "Dropped",
    "cost": "Cost",
    "power_w": "Power",
    "limited_fraction": "Limiter acted",
    "clearance_m": "Least clearance",
}


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _texts(tags, markup):
    found = re.findall(rf"<({tags})\b[^>]*>(.*?)</\1>", markup, re.DOTALL)
    return [html.unescape(inside) for _, inside in found]


def _tables(page):
    """By title: each row's cells, by the first."""
    found = re.findall(r'<h2>([^<]*)</h2>\s*<div class="scroll">(.*?)</table>', page, re.DOTALL)
    return {
        html.unescape(title): {
            first.split(", m")[0]: rest
            for first, *rest in (_texts("th|td", row) for row in re.findall("<tr>(.*?)</tr>", body))
        }
        for title, body in found
    }


def _number(text):
    return float(re.match(r"-?[\d,.]+", text)[0].replace(",", "")) / (100 if "%" in text else 1)


def _shows(text, value):
    if value is None:
        return text.startswith(("–", "not logged"))
    return _number(text) == pytest.approx(value, rel=0.006, abs=1e-5)


def agreed_figures(log, folder):
    """The flight's JSON, once all else in its report has been found to agree with that."""
    out, tables_folder = folder / "agreed.html", folder / "agreed"
    (figures,) = uavmec.report(log, out=out, csv=tables_folder).to_dict()["flights"]
    page = out.read_text("utf-8")
    (drawn,) = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    _check_row(rows(tables_folder / "flights.csv")[0], figures)
    _check_text(page, figures)
    if figures["flown"]:
        _check_series(drawn, tables_folder / log.stem, figures)
        if table := _tables(page).get("Devices"):
            _check_devices(table, figures)
        else:
            assert figures["flown"]["delay_s"] is None
    return figures


def _check_row(row, figures):
    for key, value in figures.items():
        value = "; ".join(value) if key == "warnings" else value
        group = value if isinstance(value, dict) else {}
        cells = {f"{key}.{inner}": item for inner, item in group.items()} or {key: value}
        for column, item in cells.items():
            assert row.get(column, "") == ("" if item is None else str(item)), column


def _check_text(page, figures):
    tables, flown, predicted = _tables(page), figures["flown"] or {}, figures["predicted"]
    tiles = {
        html.unescape(label).split(", ")[0]: (value + unit, note)
        for label, value, unit, note in re.findall(
            r'<dt>([^<]*)</dt>\s*<dd><b>(.*?)</b> <span class="unit">(.*?)</span><p.*?>(.*?)<', page
        )
    }
    over = f"over {round(figures['service_s'], 1):g} s"
    table = tables.get("Flown against predicted" if predicted else "Flown figures")
    for key, value in flown.items():
        (tile, note), cells = tiles[LABELS[key]], table[LABELS[key]]
        assert _shows(tile, value) and _shows(cells[0], value), key
        if predicted:
            assert _shows(note.split()[1], predicted.get(key)), key
            assert _shows(cells[1], predicted.get(key)), key
    assert not flown or (over in table and f"are {over} of service" in page)
    ran, whole_j = tables["How it ran"], figures["flight_energy_j"]
    assert _shows(tiles["Energy"][0], figures["energy_j"] / 1000)
    assert _shows(ran["Energy in service"][0], figures["energy_j"] / 1000)
    assert _shows(ran["Time in service"][0], figures["service_s"])
    assert _shows(ran["Energy in the log"][0], figures["logged_energy_j"] / 1000)
    assert _shows(ran["Energy of the whole flight"][0], whole_j and whole_j / 1000)
    if tasks := figures["task_delay_s"]:
        assert _shows(tiles["Median task delay"][0], tasks["p50"])
        done = tasks["count"] + figures["untimed_tasks"]
        assert _number(tables["Real tasks"]["Real tasks done"][0]) == done


def _check_series(drawn, folder, figures):
    flown, (start_s, end_s), series = figures["flown"], drawn["service"], drawn["tables"]
    assert end_s - start_s == pytest.approx(figures["service_s"], abs=0.15)
    assert figures["energy_j"] == pytest.approx(flown["power_w"] * figures["service_s"])
    time_s, power_w = (np.array(series["vehicle"][column]) for column in ("t", "power"))
    so_far_j = np.cumsum(power_w * np.diff(time_s, prepend=0))
    before_j, after_j = np.interp([start_s, start_s + figures["service_s"]], time_s, so_far_j)
    mean_w = (after_j - before_j) / figures["service_s"]
    assert mean_w == pytest.approx(flown["power_w"], rel=0.005)
    assert series["delays"]["t"][-1] <= end_s
    if drawn["header"]["plans"]:
        charted = np.mean(series["delays"]["mean"])
        listed = np.mean([float(row["mean_s"]) for row in rows(folder / "relay_delays.csv")])
    else:
        charted, cell = series["delays"]["mean"][-1], rows(folder / "delays.csv")[-1]["delay_s"]
        listed = float(cell) if cell else None
    assert charted == pytest.approx(flown["delay_s"], abs=1e-4)
    assert listed == pytest.approx(flown["delay_s"])
    if figures["predicted"] and drawn["prediction"]["t"]:
        assert end_s - 1.15 < drawn["prediction"]["t"][-1] <= end_s + 0.15
    delays_s = [float(row["delay_s"]) for row in rows(folder / "tasks.csv")]
    if tasks := figures["task_delay_s"]:
        assert (len(delays_s), np.mean(delays_s)) == pytest.approx((tasks["count"], tasks["mean"]))
        assert drawn["task_delays"]["t"][-1] == pytest.approx(tasks["max"], abs=1e-5)
    else:
        assert not delays_s


def _check_devices(table, figures):
    headings = table.pop(f"over {round(figures['service_s'], 1):g} s")

    def total(heading):
        cells = (row[headings.index(heading)] for row in table.values())
        return sum(_number(cell) for cell in cells if cell != "–")

    if "offered" in headings and total("offered"):
        dropped = total("dropped") / total("offered")
        assert dropped == pytest.approx(figures["flown"]["drop_fraction"], rel=0.02, abs=1e-3)
        cells = (row[headings.index("delay")] for row in table.values())
        worst_s = max((_number(cell) for cell in cells if cell != "–"), default=None)
        assert worst_s == pytest.approx(figures["flown"]["worst_user_delay_s"], rel=0.02)
    if figures["task_delay_s"]:
        assert total("real tasks") == figures["task_delay_s"]["count"]
