import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.core.members import Derived
from popsynth.errors import InputError
from popsynth.inputs.sample import edits
from popsynth.study.sections import SampleSettings


def settings_on(name, **more):
    return SampleSettings(
        attributes=[name, "SEX"],
        keep_persons=f"{name} > 5 and SEX != 'AGEP'",
        bands={name: [0, 18]},
        merge={name: {"all": ["0-17", "18+"]}},
        derive={"OLDEST": Derived(how="max", of=name, where=f"{name} > 0")},
        **more,
    )


def test_a_new_name_reaches_every_setting_and_can_be_undone():
    renamed = edits.with_name(edits.with_name(settings_on("AGEP"), "AGEP", "A"), "A", " AGE ")
    assert renamed == settings_on("AGE", rename={"AGEP": "AGE"})
    assert edits.with_name(renamed, "AGE", "AGEP") == settings_on("AGEP")


def test_a_merge_of_merged_categories_names_the_originals():
    settings = edits.with_merge(SampleSettings(), "TEN", ["1", "2"], "own")
    settings = edits.with_merge(settings, "TEN", ["own", "4"], "no rent")
    assert settings.merge == {"TEN": {"no rent": ["1", "2", "4"]}}
    assert edits.without_merge(settings, "TEN", "no rent") == SampleSettings()


def test_removing_a_derived_attribute_removes_what_hangs_on_it():
    settings = SampleSettings(attributes=["N", "SEX"], derive={"N": Derived()}, bands={"N": [1]})
    assert edits.without_derived(settings, "N") == SampleSettings(attributes=["SEX"])


@given(st.lists(st.integers(-99, 99), min_size=1), st.sampled_from([", ", " ", "; ", ",", ";"]))
def test_band_starts_as_people_type_them(starts, separator):
    assert edits.band_starts(separator.join(map(str, starts))) == starts


@pytest.mark.parametrize("text", ["", "young, old", "100,200,300", "0; 2,5", "1, nan"])
def test_unclear_band_starts_are_refused(text):
    with pytest.raises(InputError, match="not a list of numbers"):
        edits.band_starts(text)
