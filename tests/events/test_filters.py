"""Filters by person, group, hours, days and company."""

import time
from contextlib import suppress
from datetime import datetime

import pytest

from tests.events.receivers import Ntfy
from tests.events.support import ONE, TWO, Clocks, camera_event, caught_up, event, publisher_in, seqs, spoof
from tests.servers import wait_for
from visaged.errors import SettingsError
from visaged.events import Person
from visaged.gallery.records import NewPerson, NewPicture
from visaged.journal.sequencer import Sequencer
from visaged.journal.store import Journal
from visaged.publishing import company
from visaged.publishing.company import Company, TooEarly
from visaged.publishing.history import VisitHistory
from visaged.publishing.people_filter import PeopleFilter
from visaged.settings.schedule import Schedule
from visaged.settings.section import validated
from visaged.settings.sinks import SinkSettings
from visaged.supervisor.editing import edit
from visaged.visits import open_visits


def at(day, hour, minute=0):
    """In a week of local time whose Monday is day 1."""
    return datetime(2024, 1, day, hour, minute).timestamp()


@pytest.mark.parametrize(
    "typed",
    [
        "22:00-06:00",
        "22-6",
        "10pm – 6 AM",
        "10:00 p.m. to 6:00 a.m.",
        "22.00-6.00",
        "2200-0600",
        "22h-6h",
        "22:00-24:00, midnight-6am",
        "22:00:00-00:00; 0-6",
    ],
)
def test_hours_as_people_type_them(typed):
    schedule = Schedule([typed])
    assert [hour for hour in range(24) if schedule.covers(at(2, hour))] == [0, 1, 2, 3, 4, 5, 22, 23]
    assert schedule.covers(at(2, 5, 59)) and not schedule.covers(at(2, 21, 59))


@pytest.mark.parametrize(
    ("typed", "days"),
    [
        ("Mon-Fri", [1, 2, 3, 4, 5]),
        ("weekdays", [1, 2, 3, 4, 5]),
        ("weekend", [6, 7]),
        ("fri to mon", [1, 5, 6, 7]),
        (["Tues, Thurs.", "Sundays and Wed"], [2, 3, 4, 7]),
    ],
)
def test_days_as_people_type_them(typed, days):
    schedule = Schedule(days=SinkSettings(type="any", days=typed).days)
    assert [day for day in range(1, 8) if schedule.covers(at(day, 12))] == days


def test_a_night_belongs_to_the_day_on_which_it_begins():
    covers = Schedule(["22-6"], ["sun"]).covers
    assert [covers(each) for each in (at(7, 3), at(7, 23), at(8, 3), at(8, 23))] == [False, True, True, False]


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [
        ("hours", "9-5", "morning or evening"),
        ("hours", "7-9pm", "morning or evening"),
        ("hours", "22:00", "no range of hours"),
        ("hours", "22:00-25:00", "no time of day"),
        ("hours", "8:00-8:00", "ends as it starts"),
        ("days", "s", "no day"),
        ("days", "mon-", "no day"),
        ("days", [1, 2], "no day"),
    ],
)
def test_what_is_unclear_is_refused(key, typed, cause):
    with pytest.raises(SettingsError, match=f"^{key}: .*{cause}"):
        validated(SinkSettings, {"type": "any", key: typed})


@pytest.mark.parametrize(
    ("wanted", "admitted"),
    [
        ({"only_people": ["zoe\u0308  A"]}, True),
        ({"only_people": ["c3"]}, True),
        ({"only_people": [1042]}, True),
        ({"only_people": ["other"], "groups": ["STAFF"]}, True),
        ({"only_people": ["staff"], "groups": ["Zoë A"]}, False),
    ],
)
def test_a_person_is_chosen_by_name_id_external_id_or_group(wanted, admitted):
    people = PeopleFilter(SinkSettings(type="any", **wanted), list)
    person = {"id": "c3", "name": "Zoë A", "external_id": "1042", "groups": ["Staff"]}
    assert people.admits(event() | {"person": person}) is admitted
    assert not people.admits(event("stranger", None))


def test_a_group_is_that_of_the_present_record(gallery, settings, receiver):
    picture = [NewPicture(b"portrait", "d", "a.jpg")]
    staff, _ = gallery.add(NewPerson("Subject A", "E1", ("Staff",)), picture)
    guest, _ = gallery.add("Subject B", picture)
    with publisher_in(settings.data_dir, people=(), sinks=[receiver.sink(groups=["staff"])]) as publisher:
        assert publisher.emit(event(person=guest))["person"] == {"id": guest.id, "name": guest.name}
        publisher.emit(event(person=staff, visit="v2"))
        caught_up(publisher)
        edit(settings.data_dir, staff, groups=())
        edit(settings.data_dir, guest, groups=("Staff",))
        publisher.emit(event(person=staff, visit="v3"))  # the camera still has the old records
        last = publisher.emit(event(person=guest, visit="v4"))
        assert [(each["visit"], each["person"]) for each in receiver.through(last["seq"])] == [
            ("v2", {"id": staff.id, "name": staff.name, "external_id": "E1", "groups": ["Staff"]}),
            ("v4", {"id": guest.id, "name": guest.name, "groups": ["Staff"]}),
        ]


def test_unknown_people_and_groups_are_warned_of_once_and_after_a_rename(tmp_path, receiver, caplog):
    people, sinks = [ONE], [receiver.sink(only_people=[ONE.name, "Nobody"], groups=["Staff"])]
    with publisher_in(tmp_path, people=people, sinks=sinks):
        assert ONE.name not in caplog.text
        people[0] = Person(ONE.id, "Renamed")
        wait_for(lambda: ONE.name in caplog.text)
    assert caplog.text.count("person 'Nobody'") == caplog.text.count("group 'Staff'") == 1


def test_the_end_and_the_correction_follow_what_was_delivered(tmp_path, receiver):
    day = time.time() // 86400 * 86400 - 86400
    start = datetime.fromtimestamp(day)
    sink = receiver.sink(only_people=[ONE.id], hours=f"{start:%H:%M}-{(start.hour + 1) % 24:02}:{start:%M}")
    with publisher_in(tmp_path, sinks=[sink]) as publisher:
        for minutes, each in [
            (-1, event(visit="early")),
            (1, event(visit="misnamed")),
            (2, event(person=TWO, visit="other")),
            (3, spoof(visit="photo")),
            (61, event("corrected", TWO, visit="misnamed", previous=ONE.as_field(), outcome="known")),
            (62, event("left", TWO, visit="misnamed", outcome="known")),
            (63, event("corrected", TWO, visit="early", previous=ONE.as_field(), outcome="known")),
            (64, camera_event()),
        ]:
            publisher.emit(each | {"time": day + 60 * minutes})
        assert seqs(receiver.through(8)) == [2, 4, 5, 6, 8]


def resident(*steps, **fields):
    """Each step is when an event is sent, its type, and the time that it bears if that is earlier."""
    return [
        (
            sent,
            event(kind, None if kind in ("appeared", "stranger") else ONE, visit="r") | fields,
            [sent, *rest][-1],
        )
        for sent, kind, *rest in steps
    ]


def withdrawal(second):
    return [(second, event("corrected", None, visit="r", outcome="stranger"), second)]


# A stranger appears at 100 s and has their verdict at 102 s. Each case: if alone, and when that is known.
COMPANY = {
    "no one else": ([], True, 118),
    "comes 3 s later": (resident((103, "appeared"), (104, "identified")), False, 104),
    "is announced late": (resident((116, "appeared", 111), (116, "identified")), False, 116),
    "is named late": (resident((105, "appeared"), (130, "identified")), False, 130),
    "is named too late": (resident((105, "appeared"), (140, "identified")), True, 133),
    "is another stranger": (resident((105, "appeared"), (106, "stranger"), (125, "corrected")), True, 118),
    "comes after the window": (resident((113, "appeared"), (113, "identified")), True, 118),
    "is still in view": (resident((0, "identified"), (190, "left", 180)), False, 102),
    "has just gone": (resident((0, "identified"), (101, "left", 91)), False, 102),
    "went before the window": (resident((0, "identified"), (99, "left", 89)), True, 118),
    "is there until a crash": (
        resident((0, "identified"), (150, "left", 0), reason="interrupted"),
        False,
        102,
    ),
    "is at another camera": (resident((101, "identified"), camera="yard"), True, 118),
    "had been misnamed": (resident((95, "identified")) + withdrawal(97), True, 118),
    "is the stranger": (resident((108, "corrected"), visit="s"), False, 108),
}


@pytest.mark.parametrize(("others", "alone", "known_at"), COMPANY.values(), ids=COMPANY)
def test_company_is_judged_as_soon_as_it_can_be_and_the_same_afterwards(
    tmp_path, monkeypatch, others, alone, known_at
):
    own = [(100, event("appeared", None, visit="s"), 100), (102, event("stranger", None, visit="s"), 102)]
    answers, stranger = {}, None
    with Journal(tmp_path) as journal:
        sequencer = Sequencer(journal)
        for second in sorted({0, *range(89, 142), 150, 190, 10_000}):
            monkeypatch.setattr(time, "time", lambda second=second: second)
            for sent, each, captured in others + own:
                if sent == second:
                    recorded = sequencer.record(each | {"time": captured, "outcome": "unclear"})
                    stranger = recorded if each is own[1][1] else stranger
            if stranger:
                with suppress(TooEarly):
                    answers[second] = Company(VisitHistory(sequencer), 10, 10).is_alone(stranger)
    assert (min(answers), set(answers.values())) == (known_at, {alone})


def test_the_wait_covers_the_longest_that_a_visit_goes_unannounced():
    assert company.ANNOUNCING == open_visits._ANNOUNCED_IN_COMPANY_AFTER


@pytest.mark.parametrize("writable", [True, False])
def test_one_pictured_alert_for_a_lone_stranger_and_none_for_one_ahead_of_a_resident(
    tmp_path, monkeypatch, writable
):
    clocks, window = Clocks(monkeypatch), {"unaccompanied": True, "company_seconds": 300}
    with Ntfy() as ntfy:
        sinks = [ntfy.sink(types=["stranger"], **window)]
        with publisher_in(tmp_path, scene=str.encode, sinks=sinks) as publisher:
            publisher.journal._writer.execute(f"PRAGMA query_only = {not writable}")
            publisher.emit(event("stranger", None, visit="guest"))
            clocks.wait(3)
            publisher.emit(event(visit="resident"))
            caught_up(publisher)  # with no wait for the window's end
            publisher.emit(event("stranger", None, visit="lone", camera="yard"))
            publisher.emit(event("left", None, visit="lone", camera="yard", outcome="stranger"))
            clocks.wait(306)
            caught_up(publisher)
    assert [(each["title"], each["picture"]) for each in ntfy.events] == [("A stranger is at yard", b"lone")]


def test_a_held_event_outlasts_a_restart_and_keeps_its_place(tmp_path, receiver, monkeypatch):
    clocks = Clocks(monkeypatch)
    sinks = [receiver.sink(types=["stranger", "camera_up"], unaccompanied=True, company_seconds=300)]
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        for each in (camera_event(), event("stranger", None), camera_event()):
            publisher.emit(each)
        receiver.through(1)
    assert seqs(receiver.events) == [1]
    with publisher_in(tmp_path, sinks=sinks):
        clocks.wait(306)
        assert seqs(receiver.through(3)) == [1, 2, 3]
