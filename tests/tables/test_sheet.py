import numpy as np
import pandas as pd
import pytest

from popsynth.tables.read import read_table


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_long_columns_keep_their_values_in_order_of_appearance(tmp_path, suffix):
    rng, rows = np.random.default_rng(0), 30_000
    frame = pd.DataFrame(
        {
            "id": rng.permutation(rows),
            "rising": np.arange(rows),
            "repeating": np.minimum(np.arange(rows), rows - 2),
            "few": rng.choice(["b", "c", "a"], rows),
            "late": ["x"] * (rows - 1) + ["y"],
            "echo": rng.choice(["echo", "other"], rows),
            "amount": rng.integers(0, 10**5, rows),
        }
    ).astype(str)
    getattr(frame, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    read = read_table(tmp_path / f"t.{suffix}").frame
    assert read.astype(str).equals(frame)
    for name in frame:
        assert list(read[name].cat.categories) == list(frame[name].unique())
