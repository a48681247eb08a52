import pandas as pd
import pytest

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_other_spellings_of_an_id_match(dtype):
    areas = ["01001", "26163500100", "09001010101", "North 7"]
    ids = ["1001", "1400000US26163500100", "09190010101", "north  7", "01001", "99", None]
    match = match_ids(pd.Series(ids, dtype=dtype), areas)
    assert match.positions.tolist() == [0, 1, 2, 3, 0, -1, -1]
    assert (match.respelled, match.unmatched, match.conflict) == (4, ["99"], None)


def test_a_spelling_that_fits_two_areas_matches_neither():
    assert match_ids(["1", "01", "001"], ["1", "01"]).positions.tolist() == [0, 1, -1]


def test_split_tracts_are_another_vintage_but_a_subset_is_not():
    old = [f"26163{n:04}00" for n in range(20)]
    new = old[:15] + [f"{tract[:-1]}{part}" for tract in old[15:] for part in (1, 2)]
    with pytest.raises(InputError, match=r"t\.csv: .*another vintage.* 5 of its tracts"):
        match_ids(old, new).require("t.csv")
    assert match_ids(old, old[:10]).conflict is None
    assert match_ids(old[:10], old).conflict is None


def test_ids_of_other_areas_are_refused():
    with pytest.raises(InputError, match="none of its ids, such as a, b"):
        match_ids(["a", "b"], ["1"]).require("t.csv")
