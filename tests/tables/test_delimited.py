import csv
import io

import pytest

from popsynth.tables import delimited

BODY = "id,note,age\n" + "".join(f'{n},"two\nlines",{n % 9}\n{n},é,1\n' for n in range(60))


@pytest.mark.parametrize(
    ("title", "footer"),
    [
        ("A survey\n\n", "\nSource: simulated\n"),
        ("\ufeffWide,title,with,many,commas\n", ""),
        ("", "121,cut short"),
        ('Those over 6" tall\n', '"A note\nof two lines"\n'),
    ],
)
def test_a_long_file_is_read_as_the_csv_module_reads_it(tmp_path, monkeypatch, title, footer):
    text, path = title + BODY + footer, tmp_path / "sample.csv"
    path.write_bytes(text.encode())
    expected = list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))
    slowly, from_rows = [], delimited.from_rows
    monkeypatch.setattr(delimited, "from_rows", lambda *a: slowly.append(1) or from_rows(*a))
    # Its ends are cut off at every kind of place, inside quoted fields too.
    for end in (ends := range(60, 100)):
        monkeypatch.setattr(delimited, "_END_BYTES", end)
        sheet = delimited.read_delimited(path, "sample.csv", None)
        assert list(sheet.widths) == list(map(len, expected))
        for at, column in enumerate(sheet.columns):
            cells = column.labels.take(column.codes).to_pylist()
            assert cells == [row[at] if at < len(row) else "" for row in expected]
    assert len(slowly) < len(ends) or '6"' in title
