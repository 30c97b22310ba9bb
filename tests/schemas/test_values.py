import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shoal.schemas.values.dates import parse_time_ms, plain_days
from shoal.schemas.values.durations import parse_duration_s
from shoal.schemas.values.kinds import infer_kind
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.spelling import date_respelling
from tests.schemas.support import clusters, mapper, run

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)
anything = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.text("0123456789.,-+:eTZ _", max_size=12),
    st.datetimes().map(datetime.isoformat),
    st.datetimes(timezones=st.just(UTC)).map(datetime.isoformat),
    st.dates().map(str),
    st.floats().map(repr),
)


@pytest.mark.parametrize(
    ("written", "number"),
    [
        *[(" 2.5 ", 2.5), ("1e3", 1000), ("007", 7), ("−3", -3), ("1,5", 1.5), ("0,125", 0.125)],
        *[("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234", 1234), ("1,234,567", 1234567)],
        *[(bad, None) for bad in ("1,234", "1_0", "nan", "1e999", "", "1,2,3", True, [1], 10**400)],
    ],
)
def test_numbers(written, number):
    assert parse_number(written) == number


@pytest.mark.parametrize(
    "written",
    ["3:41", "3m 41sec", "221", 221, "221 s", "221000 ms", "3.683 min", "PT3M41S", "0:03:41"],
)
def test_durations(written):
    assert parse_duration_s(written) == pytest.approx(221, abs=0.03)


@pytest.mark.parametrize("written", ["3 kg", "3:61", "about 3m", "p", None])
def test_what_is_no_duration(written):
    assert parse_duration_s(written) is None


@quick
@given(st.integers(10**11, 4 * 10**12), st.integers(-12, 12))
def test_every_spelling_of_a_time_agrees(time_ms, hours):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time_ms)
    text = moment.astimezone(timezone(timedelta(hours=hours))).isoformat()
    for written in (text, time_ms / 1000, time_ms, str(time_ms * 1000), time_ms * 10**6):
        assert parse_time_ms(written) == time_ms


@quick
@given(anything)
def test_mapping_reads_a_column_as_the_parsers_read_one_value(value):
    parse_duration_s(value)
    infer_kind([value])
    mapped = run(mapper(clusters("x")), {"x": value})
    assert (mapped.rows["m"].values[0, 0] if mapped.rows else None) == parse_number(value)
    timed = mapper(clusters("x", window={"duration": "1m", "time": "at"}), max_ahead="9999999d")
    mapped = run(timed, {"x": 1, "at": value})
    assert (mapped.rows["m"].times_ms[0] if mapped.rows else None) == parse_time_ms(value)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, "2.5", "N/A", None], "number"),
        (["007", "123"], "identifier"),
        (["AB-12", "x@example.com"], "identifier"),
        (["2024-01-02", "3.4.2024"], "date"),
        (["3:41", "4m 2s"], "duration"),
        (["59.91, 10.75"], "location"),
        (["red", "blue"] * 20, "category"),
        (["Ann Lee", "Bo"], "person"),
        (["Oslo", "New York"], "name"),
        (["Blue kettle with a whistle"], "text"),
        ([["a"], "b"], "list"),
    ],
)
def test_kinds(values, kind):
    assert infer_kind(values) == kind


def test_a_name_only_tells_a_duration_from_a_number():
    assert [infer_kind([221, 180], name) for name in ("Runtime", "year")] == ["duration", "number"]
    assert infer_kind(["Ann Lee", "Bo"], "runtime") == "person"


@pytest.mark.parametrize(
    ("written", "days"),
    [
        ("03/04/2024", {"2024-04-03", "2024-03-04"}),
        *[(one, {"2024-01-31"}) for one in ("31.01.2024", "1/31/2024", "Jan. 31, 2024")],
        *[(one, {"2024-02-03"}) for one in ("3-FEB-2024", "3 Febuary 2024", "3 februarie 2024")],
        *[(no, set()) for no in ("31/02/2024", "Jan Feb 2024", "3/4/24", "3/4 1500", "2.5 1000")],
    ],
)
def test_lone_dates_with_the_year_last(written, days):
    assert set(map(str, plain_days(written))) == days


def test_a_column_shows_more_than_a_lone_value():
    cells = ["3rd March 2024", "13 04 2024 2:05 pm", "01/02/2024", "00/00/0000", "Market 5 2024"]
    respelled = ["2024-03-03", "2024-04-13T14:05", "2024-02-01", *cells[3:]]
    assert list(map(date_respelling(cells), cells)) == respelled


def test_a_format_library_is_imported_only_when_used():
    code = (
        "import sys; from tests.schemas.support import *; run(mapper(entities()), {'a': 1});"
        "print({'confluent_kafka', 'fastavro', 'google.protobuf', 'lxml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("£512", 512),
        ("£1,310.20", 1310.2),
        ("$1,310", 1310),
        ("₹1,23,456.50", 123456.5),
        ("1.310,20\u00a0€", 1310.2),
        ("R$ 5,50", 5.5),
        ("CHF 1’310.20", 1310.2),
        ("1 310 kr", 1310),
        ("500円", 500),
        *((text, -7.75) for text in ("-£7.75", "£-7.75", "($7.75)", "$ (7.75)", "(7.75)", "7.75-")),
        *((text, None) for text in ("€1,310", "SEK100", "(708)", "12-", "$", "-$-5", "$5 to $9")),
    ],
)
def test_amounts_are_numbers(text, number):
    assert parse_number(text) == number


def test_a_declared_decimal_comma_holds_for_dollars_too():
    assert [parse_number(text, ",") for text in ("$1,310", "$1.310")] == [1.31, 1310]
