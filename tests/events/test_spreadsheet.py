import csv
import io
import random
import time
from datetime import UTC, datetime

import pytest

from visaged.cli.spreadsheet import IsoTimes, write_csv


def test_rows_are_written_as_the_csv_module_writes_them(capsys):
    values = [None, "", 'a "b", c', "two\r\nlines", "山田\\", " 1", 0, 1, 1.0, 1e-07, -0.5, True, False]
    names, expected = [f"c{number}" for number in range(len(values))], io.StringIO()
    csv.writer(expected, quoting=csv.QUOTE_NONNUMERIC).writerows([names, values])
    write_csv(",".join(names), [dict(zip(names, values, strict=True))])
    assert capsys.readouterr().out == expected.getvalue()


@pytest.fixture(params=["UTC0", "NST3:30NDT,M3.2.0/0:01,M11.1.0/0:01"], ids=["utc", "odd change"])
def zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_times_agree_with_datetime_across_a_change_of_the_clocks(zone):
    change, chance = datetime(2025, 3, 9, 3, 31, tzinfo=UTC).timestamp(), random.Random(0)
    moments = [change + offset for offset in (-0.001, -0.0000004, 0, 0.0009996, 0.001, 59.9999999)]
    moments += [round(change + chance.uniform(-90, 90), chance.choice((3, 7))) for _ in range(2000)]
    assert list(map(IsoTimes().of, moments)) == [
        datetime.fromtimestamp(each, UTC).astimezone().isoformat(timespec="milliseconds") for each in moments
    ]
