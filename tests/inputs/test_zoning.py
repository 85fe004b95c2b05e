import pytest

from popsynth import inputs
from popsynth.errors import InputError
from tests.inputs.studies import CROSSWALK, HOUSEHOLDS, TENURE, remedied, said, study_in, targets

TRACTS = "tract,TENURE,count\n01001020100,own,6\n01001020200,own,3\n01003010100,rent,2"
COUNTIES = "county,SIZE,count\n1001,1,4\n1001,2+,5\n1003,1,2"


def zones(study):
    return inputs.load(study).geography.zones.astype(str).to_dict("list")


def test_a_zone_left_out_of_a_table_is_unknown(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, sex="zone,SEX,count\nb,f,5\nb,m,5\nc,f,1")
    assert said(study, "zone c is not in the other controls")
    (tmp_path / "zones.csv").write_text("zone\na\nb\nc\n")
    study = study.updated(geography={"crosswalk": tmp_path / "zones.csv"})
    assert zones(study) == {"zone": ["a", "b", "c"]}
    tenure, sex = inputs.load(study).controls
    assert (tenure.row_of_zone.tolist(), sex.row_of_zone.tolist()) == ([0, 1, -1], [-1, 0, 1])
    assert [problem.zones for problem in said(study, "taken as unknown")] == [("c",), ("a",)]


def test_crosswalk_rows_in_no_control_are_dropped_and_said(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK + "\nc,south\na,north")
    assert zones(study) == {"zone": ["a", "b"], "district": ["north", "south"]}
    assert said(study, "left out: c")


def test_a_zone_missing_from_the_crosswalk_is_an_error_with_a_remedy(tmp_path):
    study = study_in(tmp_path, tenure=TENURE + "\nc,own,8\nd,own,0", crosswalk=CROSSWALK)
    with pytest.raises(InputError, match=r"tenure\.csv, row 6: zone c is not in the crosswalk"):
        inputs.load(study)
    assert list(targets(remedied(study, "zone c", "Leave"), "tenure")) == ["a", "b"]


def test_a_coarser_level_is_found_at_the_start_of_the_codes(tmp_path):
    study = study_in(tmp_path, tracts=TRACTS, counties=COUNTIES)
    assert zones(study)["county"] == ["01001", "01001", "01003"]
    assert targets(study, "counties")["01001"] == {"SIZE=1": 4, "SIZE=2+": 5}


def test_codes_are_found_across_the_crosswalks_columns(tmp_path):
    crosswalk = "ST,CO,TR\n01,001,020100\n01,001,020200\n01,003,010100"
    study = study_in(tmp_path, tracts=TRACTS, counties=COUNTIES, crosswalk=crosswalk)
    assert [table.level for table in inputs.load(study).controls] == ["TR", "CO"]


@pytest.mark.parametrize("numbers", [range(1, 4), range(1, 9), range(101, 290, 9)])
def test_small_numbers_of_another_level_are_not_taken_for_zones(tmp_path, numbers):
    many = "zone,TENURE,count\n" + "\n".join(f"{n},own,{n * n}" for n in numbers)
    study = study_in(tmp_path, tenure=many, sex="ward,SEX,count\n1,f,5\n2,m,7")
    with pytest.raises(InputError, match="Add a crosswalk"):
        inputs.load(study)


def test_shares_of_a_zone_that_straddles_two(tmp_path):
    crosswalk = "zone,taz,share\na,1,0.25\na,2,0.75\nb,2,1"
    geography = inputs.load(study_in(tmp_path, tenure=TENURE, crosswalk=crosswalk)).geography
    assert (geography.levels, geography.shares.tolist()) == (["zone", "taz"], [0.25, 0.75, 1])
    study = study_in(tmp_path, tenure=TENURE, crosswalk=crosswalk.replace("0.75", "most"))
    assert said(study, 'crosswalk.csv, row 3: share is "most"')


def test_the_sample_area_is_the_finest_level_that_the_sample_has(tmp_path):
    households = HOUSEHOLDS.replace("\n", ",X\n").replace("INCOME,X", "INCOME,state") + ",X"
    crosswalk = "zone,state,district\na,X,North\nb,X,South"
    loaded = inputs.load(
        study_in(tmp_path, households=households, tenure=TENURE, crosswalk=crosswalk)
    )
    assert loaded.geography.levels == ["zone", "district", "state"]
    assert loaded.geography.sample_area == "district"
    assert list(loaded.sample.areas) == ["North", "North", "South", "South"]
    assert list(loaded.sample.households) == ["SIZE", "TENURE", "INCOME", "sample_state"]


def test_a_column_read_only_to_find_the_area_is_not_written(tmp_path):
    also = {"sample": {"attributes": ["AGE"]}, "geography": {"sample_area": ""}}
    loaded = inputs.load(study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK, also=also))
    assert loaded.sample.attributes == ["AGE", "TENURE"]


def test_a_condition_may_name_the_sample_area(tmp_path):
    northern = ("zone,AGE,count\na,18-64,5\na,65+,7", {"where": "district == 'north'"})
    loaded = inputs.load(study_in(tmp_path, tenure=TENURE, sex=northern, crosswalk=CROSSWALK))
    assert loaded.geography.sample_area == "district"
    assert loaded.controls[1].weighted_totals(loaded.sample).tolist() == [40, 10]


@pytest.mark.parametrize("region", [{"district": ["north"]}, {"INCOME": ["10000", "30000"]}])
def test_a_region_may_name_the_sample_area_or_empty_one(tmp_path, region):
    also = {"preparation": {"region": region}}
    loaded = inputs.load(study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK, also=also))
    assert sorted(zip(loaded.sample.areas, loaded.sample.donors, strict=True)) == [
        (area, donor) for area in ("north", "south") for donor in "12"
    ]
    assert len(loaded.whole_sample) == 4
    assert set(loaded.region) <= set(loaded.whole_sample.attributes)


def test_the_samples_column_alone_finds_the_sample_area(tmp_path):
    households = HOUSEHOLDS.replace("district", "stratum")
    study = study_in(tmp_path, households=households, tenure=TENURE, crosswalk=CROSSWALK)
    found = inputs.load(study.updated(geography={"sample_column": "stratum"}))
    assert found.geography.sample_area == "district"
    assert said(study.updated(geography={"sample_column": "strata"}), "no column strata")


def test_codes_that_a_spreadsheet_has_changed(tmp_path):
    rounded = TENURE.replace("\na,", "\n4.9001E+10,").replace("\nb,", "\n4.9003E+10,")
    assert said(study_in(tmp_path, tenure=rounded), "has rounded")[0].severity == "error"
    assert said(study_in(tmp_path, t="zone,count\n01,5\n1,6\n02,7"), "with and without")


@pytest.mark.parametrize(
    ("crosswalk", "where"), [("a,UT,100\nb,ID,100", "crosswalk"), ("a,UT,100\nb,UT,100", "sample")]
)
def test_areas_of_one_number_whose_states_cannot_be_paired_are_refused(tmp_path, crosswalk, where):
    households = HOUSEHOLDS.replace("district", "state,PUMA")
    households = households.replace("north", "49,100").replace("south", "16,100")
    crosswalk = f"zone,state,PUMA\n{crosswalk}"
    study = study_in(tmp_path, households=households, tenure=TENURE, crosswalk=crosswalk)
    study = study.updated(geography={"sample_area": "PUMA"})
    words = f"In the {where}, PUMA 100 is in more than one state"
    assert inputs.load(remedied(study, words, "whole sample")).geography.sample_area is None


def test_an_area_with_no_sample_draws_on_the_rest(tmp_path):
    crosswalk = CROSSWALK.replace("south", "east")
    study = study_in(tmp_path, tenure=TENURE, crosswalk=crosswalk)
    assert inputs.load(study).geography.sample_area is None
    study = study.updated(geography={"sample_area": "district"})
    sample = inputs.load(study).sample
    assert sorted(sample.donors[sample.areas == "east"]) == ["1", "2", "3", "4"]
    assert said(study, "nobody in district east")
    assert said(study.updated(geography={"sample_area": "ward"}), "not a level")


@pytest.mark.parametrize(
    "tables",
    [
        {"sex": "year,zone,SEX,count\n2040,a,f,7\n2040,a,m,8\n2030,a,f,5\n2030,a,m,6"},
        {"sex_2030": "zone,SEX,count\na,f,5\na,m,6", "sex_2040": "zone,SEX,count\na,f,7\na,m,8"},
        {
            "soon": "zone,year,SEX,count\na,2030,f,5\na,2030,m,6",
            "late": "zone,year,SEX,count\na,2040,f,7\na,2040,m,8",
        },
        {
            "soon": ("zone,SEX,count\na,f,5\na,m,6", {"year": 2030}),
            "late": ("zone,SEX,count\na,f,7\na,m,8", {"year": 2040}),
        },
    ],
)
def test_target_years_are_a_dimension_and_no_level(tmp_path, tables):
    study = study_in(tmp_path, tenure="zone,TENURE,count\na,own,4\na,rent,1", **tables)
    assert zones(study) == {"zone": ["a", "a"]}
    geography, (tenure, *sexes) = inputs.load(study).geography, inputs.load(study).controls
    assert geography.years.tolist() == ["2030", "2040"]
    assert tenure.targets.tolist() == [[4, 1], [4, 1]]
    found = [
        row
        for t in sexes
        for row in zip(t.zones, t.years(geography), t.targets.tolist(), strict=True)
    ]
    assert found == [("a", "2030", [5, 6]), ("a", "2040", [7, 8])]
    labels = [cell.label for table in sexes for cell in table.cells]
    assert len(labels) == len(set(labels))


def test_a_zone_in_two_rows_of_the_crosswalk_is_said_to_be_split(tmp_path):
    assert said(
        study_in(tmp_path, tenure=TENURE, crosswalk="zone,x\na,1\na,2\nb,2"), "zone a is in"
    )
    assert not said(study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK), "several rows")
