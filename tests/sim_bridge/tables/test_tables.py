import contextlib
import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.tables import read_table, reader, write_csv
from sim_bridge.tables.headings import Choices
from uav_agent.errors import InputError

CLEAN = "name,x_m,task_mbit\nZoë,1234.5,0.25\nbo,-3,12\n"
COLUMNS = {"name": [], "x_m": ["x"], "task_mbit": []}


def read(text, columns=COLUMNS):
    return read_table(Path("t.csv"), columns, data=text.encode() if isinstance(text, str) else text)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("ë", "e\u0308"),
        "sep=;\nname;x_m;task_mbit\nZoë;1234,5;0,25\nbo;-3;12\n;;\n",
        "name;x_m;task_mbit\nZoë;1.234,5;0,25\nbo;-3;12",
        "name;x_m;task_mbit\nZoë;1\u00a0234,5;0,25\nbo;\u22123;12",
        'name,x_m,task_mbit\nZoë,"1,234.5",0.25\nbo,-3,12',
        "By name\n\n NAME , X (m), Task (Mbit),\n,m,Mbit\nZoë, 1234.5 m, .25,\n \nbo,-3,12",
        "task_mbit,note,x,name\n2.5e-1,far,1234.5,Zoë\n# moved on Monday\n12.0,,-3,bo",
    ],
)
def test_each_way_of_saving_gives_the_clean_result(saved):
    table = read(saved)
    assert table.texts("name") == ["Zoë", "bo"]
    assert table.numbers("x_m").tolist() == [1234.5, -3]
    assert table.numbers("task_mbit").tolist() == [0.25, 12]


@given(st.lists(st.sampled_from(["Ωmega", "São", "北京", "Ã", "€", "Łódź", "😀"]), min_size=1))
def test_names_in_any_mix_of_scripts_stay_as_they_were(words):
    name = " ".join(words)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(f"name,x,task_mbit\n{name},1,2".encode(encoding)).texts("name") == [name]


def test_a_unit_is_known_at_the_end_of_a_long_heading():
    table = read("t_s,v_east_m_s\ns,m/s\n0,2.5 m/s", {"t_s": [], "v_east_m_s": []})
    assert table.numbers("v_east_m_s").tolist() == [2.5]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("name,x (km),task_kbit\na,1.5,250", None),
        ("name,x,task\n,km,kbit\na,1.5,250", None),
        ("name,x,Ost,Größe (kbit)\na,7,1.5,250", "x_km=Ost, task=Größe (kbit)"),
        ("name,x_m,task_mbit\na,1.5,250", "x_km=x_m,task_kbit=task_mbit"),
    ],
)
def test_a_unit_comes_from_the_heading_the_row_under_it_or_the_user(text, choice):
    table = read_table(Path("t.csv"), COLUMNS, data=text.encode(), choices=Choices(choice))
    assert (table.numbers("x_m"), table.numbers("task_mbit")) == (1500, 0.25)


@pytest.mark.parametrize(
    ("choice", "message"),
    [("x", "as COLUMN=HEADING"), ("nmae=x", "did you mean 'name'"), ("x=east", "names 'east'")],
)
def test_a_choice_of_columns_that_cannot_be_followed_is_refused(choice, message):
    with pytest.raises(InputError, match=message):
        read_table(Path("t.csv"), COLUMNS, data=CLEAN.encode(), choices=Choices(choice))


def test_a_cell_may_have_several_lines():
    table = read('name,note,x,task_mbit\na,"gate 1,\nleft",1,2\nb,,3,4')
    assert (table.lines, table.numbers("x_m").tolist()) == ([2, 4], [1, 3])


@pytest.mark.parametrize(
    "cell", ["-33.51", "33,51 S", "S33.51°", "33.51s", "33°30'36\"S", "S 33 30.6", "-33° 30.6'"]
)
def test_angles_in_any_spelling(cell):
    table = read(f"lat;n\n{cell};1", {"lat_deg": []})
    assert table.degrees("lat_deg", "NS") == pytest.approx([-33.51])


def test_other_cells_settle_whether_a_mark_is_decimal():
    assert read("name;x;task_mbit\na;1.234;0,5").numbers("x_m") == [1234]
    assert read("name;x;task_mbit\na;1,234;0,5").numbers("x_m") == [1.234]
    assert read("name;x;task_mbit\na;1.234;0.5").numbers("x_m") == [1.234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\nname;x;task_mbit\n\na;1.234;5", "line 4: x_m '1.234' could hold thousands"),
        ("name,x,task_mbit\na,1,5,0,25", "line 2: 5 cells under 3 headings"),
        ("name,x,task_mbit\na,1,2\nb,#DIV/0!,2", "line 3: x_m '#DIV/0!' is not a number"),
        ("name,x,task_mbit\na,nan,2", "line 2: x_m 'nan' is not a number"),
        ("name,x,task_mbit\na,1e999,2", "line 2: x_m '1e999' is too large"),
        ("name,x,task_mbit\na,2 km,2", "line 2: x_m '2 km' is not a number"),
        ("name,x,task_mbit\na,,2", "line 2: x_m is empty"),
        ("name,x\na,1", "line 1: the header lacks task_mbit"),
        ("name,x,task_mbit,X\na,1,2,3", "the header has x_m twice"),
        ("name,x,task_mbit\n", "no rows"),
        ("", "no header"),
        ('name,x,task_mbit\n"a,1,2\nb,3,4\n"c,5,6', "line 2: a quote"),
        ("name,x (leagues),task_mbit\na,1,2", r"it has name, x \(leagues\), .*'x_m=HEADING'"),
        ("name,x_m,task_mbit\n,km,\na,1,2", "x_m has another unit under it"),
        (b"\xa3\x95\x80\x80YFMT", "an ArduPilot log"),
        ("FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,x,task_mbit\n", "an ArduPilot text log"),
        (b"\0\6\x11\x22\x33\x44\x55\x66\xfd\x09", "a MAVLink telemetry log"),
        ("$GPGGA,100000,4723.862,N,00832.736,E", "an NMEA log"),
        ('{"type": "FeatureCollection"}', "GeoJSON"),
        (b"\x07\x01\x02", "a binary file"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers("x_m")


def seconds(*times):
    return read("time;n\n" + "".join(f"{t};1\n" for t in times), {"time_s": []}).clock("time_s")[0]


@pytest.mark.parametrize(
    "times",
    [
        ("10", "100"),
        ("1709287200000", "1709287290000"),
        ("45352,416666667", "45352,417708333"),
        ("2024-03-01T10:00:00Z", "2024-03-01T11:01:30+01:00"),
        ("01/03/2024 10:00", "01/03/2024 10:01:30"),
        ("31.01.2024 23:59:00", "1 Feb 2024 00:00:30"),
        ("2024/03/01 23:59:00", "2024/03/02 00:00:30"),
        ("23:59:00", "00:00:30"),
        ("12/03/2024 23:59:00", "13/03/2024 00:00:30"),
        ("03/12/2024 23:59:00", "03/13/2024 00:00:30"),
        ("59:00.0", "00:30.0"),
        ("25:00", "26:30"),
    ],
)
def test_times_in_any_spelling(times):
    assert seconds(*times).tolist() == [0, 90]


def test_day_or_month_first_is_not_guessed_when_it_matters():
    with pytest.raises(InputError, match=r"line 3: .*day first or month first"):
        seconds("01/03/2024 23:59", "02/03/2024 00:01")


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 10)
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.csv", COLUMNS)


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=a", "b"], [["=1+1", -2.5], [" @x", None], ["Zoë", "-"]])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=a", "b"],
            ["'=1+1", "-2.5"],
            ["' @x", ""],
            ["Zoë", "'-"],
        ]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5))
def test_decimal_commas_give_the_same_numbers(values):
    rows = "".join(f"a;{value!r};0.5\n" for value in values).replace(".", ",")
    assert read("name;x;task_mbit\n" + rows).numbers("x_m").tolist() == values


@given(st.text(',;\t"\n\r\0 .:-+/e019aé²°NS', max_size=40) | st.binary(max_size=40))
def test_any_content_is_read_or_refused(content):
    data = b"name,x,task_mbit\n" + (content.encode() if isinstance(content, str) else content)
    for values in (
        lambda table: table.numbers("x_m"),
        lambda table: table.clock("x_m").time_s,
        lambda table: table.degrees("x_m", "NS"),
    ):
        with contextlib.suppress(InputError):
            assert np.isfinite(values(read(data))).all()
