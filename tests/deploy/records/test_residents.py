"""The seat plan, and the reports by resident and by dish."""

import codecs
from datetime import date, datetime

import pytest

from platewatch.deploy.choices import ReportBy, ReportFormat
from platewatch.deploy.errors import UserError
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.records.fhir import bundle_of
from platewatch.deploy.records.report import Report
from platewatch.deploy.records.residents import residents_of
from platewatch.deploy.records.seat_plan import Seat, Seating, read_seat_plan, resident_at, resident_now
from platewatch.deploy.records.waste import Waste, waste_of
from tests.support.journals import course, report, rows_of, write_journal

MEALS = "lunch 11:30-13:30, supper 17:00-19:00"
ALL_DAY = [("06:00", "23:59", "watching")]
PLAN = """Week 10;;;;;
Resident;Table;Meal;Date;From;To
Ann;Table 1;;;;
Bob;table-1;Supper;;;
Cy;Table 1;;Tuesday;;
Di;Table 1;;;10.03.2026;12.03.2026
;Table 2;;;;
"""


def plan_of(tmp_path, text):
    (tmp_path / "seats.csv").write_text(text)
    return read_seat_plan(tmp_path / "seats.csv")


@pytest.mark.parametrize(
    ("day", "meal", "resident"), [(2, "lunch", "Ann"), (2, "supper", "Bob"), (3, "supper", "Cy"), (10, None, "Di")]
)
def test_the_most_particular_row_of_the_plan_holds(tmp_path, day, meal, resident):
    assert resident_at(plan_of(tmp_path, PLAN)["table 1"], date(2026, 3, day), meal) == resident


def test_two_residents_in_one_seat_name_nobody():
    assert resident_at([Seat("Ann"), Seat("Bob")], date(2026, 3, 2), "lunch") is None


@pytest.mark.parametrize(("minute", "resident"), [("10:15", "Ann"), ("11:25", None), ("11:40", "Bob"), ("15:00", None)])
def test_tray_between_two_residents_meals_waits_for_the_report(minute, resident):
    seats, times = [Seat("Ann", "snack"), Seat("Bob", "lunch")], parse_meal_times(f"snack 10:00-11:30, {MEALS}")
    assert resident_now(seats, datetime.fromisoformat(f"2026-03-02T{minute}"), times) == resident


@pytest.mark.parametrize(("text", "cause"), [("resident\nAnn", "`table`"), ("name,table,from\nAnn,1,Monday", "line 2")])
def test_bad_plan_is_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        plan_of(tmp_path, text)


def test_new_plan_renames_no_earlier_meal():
    seating = Seating()
    seating.add("t", 100, [Seat("Ann")])
    seating.add("t", 200, [Seat("Bob")])
    assert [seating.at("t", time_s) for time_s in (50, 150, 250)] == [[], [Seat("Ann")], [Seat("Bob")]]


def test_plan_names_courses_and_knows_a_missed_meal():
    lunch = [course("2026-03-02T12:00", 10, 1.0), course("2026-03-02T12:15", 10, 0.0)]
    rows = rows_of(*lunch, uptime=ALL_DAY, meal_times=MEALS, seats=[Seat("Ann")])
    assert [(row["subject"], row["eaten_percent"], row["missed"]) for row in rows] == [
        ("Ann", 50, None),
        ("Ann", None, True),
    ]


def test_meal_that_no_camera_could_see_is_not_missed():
    [row] = rows_of(uptime=[("06:00", "23:59", "camera_fault")], meal_times="lunch 12-13", seats=[Seat("Ann")])
    assert row["missed"] is False


def test_resident_who_ate_at_another_table_has_missed_nothing():
    elsewhere = course("2026-03-02T12:00", subject="ann", station="u")
    rows = rows_of(elsewhere, uptime=ALL_DAY, meal_times="lunch 12-13", seats=[Seat("Ann")])
    assert [row["station"] for row in rows] == ["u"]


def fortnight(subject, before, now, station="t"):
    def items(left):
        beans = {"remaining": 0.9, "area_px": 90, "served_px": 100}
        return {"beans": beans, "fish": beans | {"remaining": left, "eaten_kcal": 200.0, "eaten_protein_g": 20.0}}

    lefts = {day: before if day < 8 else now for day in range(1, 15)}
    own = {"subject": subject, "station": station}
    return [course(f"2026-02-{day:02}T12:00", remaining=left, items=items(left), **own) for day, left in lefts.items()]


HOME = [*fortnight("Ann", 0.1, 0.1, "t1"), *fortnight("Bob", 0, 0.18, "t10"), *fortnight("Zoë", 0.6, 0.6, "t2")]


def test_those_who_eat_little_or_decline_come_first():
    residents = residents_of(rows_of(*HOME), date(2026, 2, 14))
    concerns = [(each.subject, each.concerns) for each in residents]
    assert concerns == [("Zoë", ["eats little"]), ("Bob", ["declining"]), ("Ann", [])]
    assert [food.name for food in residents[2].foods_left] == ["beans"]
    assert residents[2].days[0].eaten_kcal == 200


def test_waste_by_dish_and_by_day():
    waste = waste_of(rows_of(*HOME))
    assert waste[0] == Waste(None, "beans", 42, 90)
    assert Waste("2026-02-14", "fish", 3, 29) in waste


@pytest.mark.parametrize("by", ReportBy)
@pytest.mark.parametrize("rows", [[], HOME], ids=["no meals", "meals"])
def test_every_page_carries_its_dates(by, rows):
    page = Report(rows_of(*rows), date(2026, 2, 8), date(2026, 2, 14), 75).written(ReportFormat.HTML, by)
    assert b"Sun 08 Feb 2026 to Sat 14 Feb 2026" in page


def test_csv_suits_excel_and_tables_sort_by_number():
    made = Report(rows_of(*HOME), date(2026, 2, 1), date(2026, 2, 14), 75)
    assert [row["station"] for row in made.rows[:3]] == ["t1", "t2", "t10"]
    assert made.written(ReportFormat.CSV).startswith(codecs.BOM_UTF8 + b"date,")
    assert "Zoë,2026-02-01,40,1,1,0,0,200,20,eats little" in made.written(ReportFormat.CSV, ReportBy.SUBJECT).decode()


def test_each_week_of_one_person_is_a_dated_sheet(tmp_path):
    page = report(write_journal(tmp_path, HOME), "--subject", "zoë", form="html")
    assert page.count("<article>") == 2
    assert "Sun 08 Feb 2026 to Sat 14 Feb 2026" in page
    assert "Ann" not in page


def test_fhir_has_only_what_can_be_charted():
    doubtful = course("2026-03-02T18:00", subject="Ann", flags=["sudden_drop"])
    [entry] = bundle_of(rows_of(HOME[0], doubtful, course("2026-03-02T08:00")))["entry"]
    assert entry["resource"]["consumedItem"][0]["amount"]["value"] == 90
    assert entry["resource"]["subject"] == {"display": "Ann"}
