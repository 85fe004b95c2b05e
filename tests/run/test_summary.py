import numpy as np

from popsynth.core.controls import Cell, ControlTable
from popsynth.run import summary

TABLE = ControlTable(
    name="sex",
    level="zone",
    counts="persons",
    cells=(Cell("SEX=f", {"SEX": "f"}), Cell("SEX=m", {"SEX": "m"})),
    zones=("a", "b"),
    targets=np.array([[10.0, np.nan], [5.0, 5.0]]),
    row_of_zone=np.arange(2),
)
ACHIEVED = np.array([[9.0, 7.0], [6.0, 4.0]])


def test_errors_never_cancel_and_unknown_targets_do_not_count():
    assert summary.by_control(TABLE, ACHIEVED).to_numpy().tolist() == [
        ["f", 15, 15, 2, 2 / 15],
        ["m", 5, 4, 1, 1 / 5],
    ]
    assert summary.by_zone(TABLE, ACHIEVED).to_numpy().tolist() == [
        ["b", 10, 10, 2, 0.2],
        ["a", 10, 9, 1, 0.1],
    ]
    assert summary.by_control(TABLE, ACHIEVED, "b")["achieved"].tolist() == [6, 4]
