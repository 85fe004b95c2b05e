"""One simulated table, zone x sex x age, laid out in many ways. Each function gives rows."""

from itertools import product

import numpy as np

ZONES = ["Ashby", "Brook", "Cole", "Dunmore", "Elm Park", "Fenwick"]
CODES = ["0101", "0102", "0103", "0201", "0202", "0301"]
REGIONS = {"North": [0, 1, 2], "South": [3, 4], "Isles": [5]}
SEXES = ["Male", "Female"]
AGES = ["0-14", "15-24", "25-44", "45-64", "65+"]
Z, S, A = range(6), range(2), range(5)
ALL = slice(None)


def simulate(seed):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.uniform(300, 2500, (6, 1, 1)) * rng.uniform(0.5, 1.5, (6, 2, 5)))


def wide(n):
    heads = [f"{sex} {age}" for sex, age in product(SEXES, AGES)]
    return [["Area", *heads], *([ZONES[z], *n[z].flat] for z in Z)]


def wide_with_codes_for_heads(n):
    heads = [f"Age_{age}_yr_{sex}" for age, sex in product([*AGES, "Tot"], "MFP")]
    rows = [["SA1_CODE_2021", *heads]]
    for z in Z:
        ages = [*n[z].T, n[z].sum(axis=1)]
        rows.append([10102100701 + z, *(x for own in ages for x in (*own, own.sum()))])
    return rows


def zones_across(n):
    rows = [["Sex", "Age", *ZONES, "Total"]]
    for s, a in product(S, A):
        rows.append([SEXES[s] if a == 0 else "", AGES[a], *n[:, s, a], n[:, s, a].sum()])
    return rows


def zone_codes_across(n):
    cells = ([SEXES[s], AGES[a], *n[:, s, a]] for s, a in product(S, A))
    return [["Population by traffic zone"], [], ["Sex", "Age", *range(101, 107)], *cells]


def ages_as_numbers_across(n):
    cells = ([ZONES[z], SEXES[s], n[z, s].sum(), *n[z, s]] for z, s in product(Z, S))
    return [["Name", "Sex", "All ages", 0, 1, 2, 3, "4+"], *cells]


def ages_as_numbers_under_sexes(n):
    top = ["", *(sex if a == 0 else "" for sex, a in product(SEXES, A))]
    return [top, ["District", *A, *A], *([ZONES[z], *n[z].flat] for z in Z)]


def centred_heads(n):
    top = ["", *(sex if a == 2 else "" for sex, a in product(SEXES, A))]
    return [["Table 4"], top, ["Ward", *AGES, *AGES], *([ZONES[z], *n[z].flat] for z in Z)]


def column_numbers_under_heads(n):
    top = ["Район", *(sex if a == 0 else "" for sex, a in product(["Мужчины", "Женщины"], A))]
    cells = ([ZONES[z], *n[z].flat] for z in Z)
    return [top, ["", *AGES, *AGES], ["А", *range(1, 11)], *cells]


def counts_and_shares(n):
    rows = [["", "", "Male", "", "Female", ""], ["Town", "Age", "No.", "%", "No.", "%"]]
    for z, a in product(Z, A):
        pairs = ((n[z, s, a], f"{100 * n[z, s, a] / n[z, s].sum():.1f}") for s in S)
        rows.append([ZONES[z], AGES[a], *(x for pair in pairs for x in pair)])
    return rows


def shares_in_an_unknown_language(n):
    rows = [["Eneo", "Umri", "Wanaume", "Wanawake", "Jumla", "Uwiano"]]
    for z, a in product(Z, A):
        own = n[z, :, a]
        rows.append([ZONES[z], AGES[a], *own, own.sum(), f"{100 * own[0] / own[1]:.2f}"])
    return rows


def unnamed_subtotals_first(n):
    rows = [wide(n)[0], ["Freedonia", *n.sum(axis=0).flat]]
    for region, zones in REGIONS.items():
        rows += [[region, *n[zones].sum(axis=0).flat], *([ZONES[z], *n[z].flat] for z in zones)]
    return rows


def unnamed_subtotals_last(n):
    rows = [wide(n)[0]]
    for region, zones in REGIONS.items():
        rows += [*([ZONES[z], *n[z].flat] for z in zones), [region, *n[zones].sum(axis=0).flat], []]
    return [*rows, ["Freedonia", *n.sum(axis=0).flat]]


def regions_before_all_zones(n):
    regions = {"North": [0, 1, 2], "South": [3, 4, 5]}
    above = ([name, *n[zones].sum(axis=0).flat] for name, zones in regions.items())
    return [wide(n)[0], ["Freedonia", *n.sum(axis=0).flat], *above, *wide(n)[1:]]


def country_in_alphabetical_order(n):
    rows = wide(n)
    return [*rows[:4], ["Country X", *n.sum(axis=0).flat], *rows[4:]]


def region_and_district(n):
    rows = [["Region", "District", *wide(n)[0][1:]]]
    for region, zones in REGIONS.items():
        rows.append([region, "Total", *n[zones].sum(axis=0).flat])
        rows += [["", ZONES[z], *n[z].flat] for z in zones]
    return rows


def stepped(n):
    rows = [["Region", "District", *wide(n)[0][1:]]]
    for region, zones in REGIONS.items():
        rows.append([region, "", *n[zones].sum(axis=0).flat])
        rows += [["", ZONES[z], *n[z].flat] for z in zones]
    return rows


def zones_as_headings(n):
    rows = [["Age", "Both sexes", *SEXES]]
    for z in Z:
        rows += [[ZONES[z]], *([AGES[a], n[z, :, a].sum(), *n[z, :, a]] for a in A), []]
    return rows


def zones_as_rows_of_totals(n):
    rows = [["", "Both sexes", *SEXES]]
    for z in Z:
        rows.append([ZONES[z], n[z].sum(), *n[z].sum(axis=1)])
        rows += [[AGES[a], n[z, :, a].sum(), *n[z, :, a]] for a in A]
    return rows


def two_levels_of_headings(n):
    rows = [["", "2022"]]
    for z in Z:
        rows.append([f"{CODES[z]} {ZONES[z]}"])
        for s in S:
            rows += [[f"    {SEXES[s]}"], *([f"        {AGES[a]}", n[z, s, a]] for a in A)]
    return rows


def stepped_headings(n):
    rows = [["Population by region, sex and age"], [], ["", "", *AGES]]
    for s in S:
        rows += [[SEXES[s]], *(["", ZONES[z], *n[z, s]] for z in Z)]
    return rows


def sexes_as_headings_over_the_counts(n):
    rows = [["Municipality", *AGES]]
    for s in S:
        rows += [["", "", "", SEXES[s]], *([ZONES[z], *n[z, s]] for z in Z)]
    return rows


def indented_outline(n, indent="\u00a0" * 4):
    rows = [["Label", *ZONES], ["Total:", *n.sum(axis=(1, 2))]]
    for s in S:
        rows.append([f"{indent}{SEXES[s]}:", *n[:, s].sum(axis=1)])
        rows += [[indent * 2 + AGES[a], *n[:, s, a]] for a in A]
    return rows


def outline_without_indents(n):
    return indented_outline(n, "")


def a_table_for_each_zone(n):
    rows = []
    for z in Z:
        rows += [["Usual residents"], ["Area :", ZONES[z]], ["Date :", 2021], [], ["Age", *SEXES]]
        rows += [*([AGES[a], *n[z, :, a]] for a in A), ["Total", *n[z].sum(axis=1)], [], []]
    return rows


def a_table_for_each_sex(n):
    rows = [["Census 2021"]]
    for s in S:
        rows += [[], [SEXES[s]], ["Parish", *AGES], *([ZONES[z], *n[z, s]] for z in Z)]
    return rows


def header_repeated_on_each_page(n):
    header, *rows = wide(n)
    return [header, *rows[:3], header, *rows[3:]]


def sdmx(n):
    rows = [
        [
            "DATAFLOW",
            "REF_AREA",
            "SEX",
            "AGE",
            "TIME_PERIOD",
            "OBS_VALUE",
            "UNIT_MULT",
            "OBS_STATUS",
        ]
    ]
    for z, s, a in product(Z, [ALL, *S], [*A, ALL]):
        sex, age = "_T" if s is ALL else "MF"[s], "_T" if a is ALL else f"Y{AGES[a]}"
        rows.append(["X:POP(1.0)", f"R{z}", sex, age, 2021, n[z, s, a].sum(), 0, "AP"[z % 2]])
    return rows


def codes_beside_labels(n):
    rows = [
        [
            "Areas Code",
            "Areas",
            "Sex Code",
            "Sex",
            "Age (5 categories) Code",
            "Age (5 categories)",
            "Observation",
        ]
    ]
    for z, s, a in product(Z, S, A):
        rows.append([f"E0{CODES[z]}", ZONES[z], s + 1, SEXES[s], a + 1, AGES[a], n[z, s, a]])
    return rows


def numbers_for_all_labels(n):
    cells = ([z + 1, s + 1, a, n[z, s, a]] for z, s, a in product(Z, S, A))
    return [["bg", "gndr", "agecat", "pop"], *cells]


def bulk_heads(n):
    heads = [
        f"Sex: {s}; Age: {a}; measures: Value" for s, a in product(["All persons", *SEXES], AGES)
    ]
    cells = ([2011, ZONES[z], f"E0{CODES[z]}", *n[z].sum(axis=0), *n[z].flat] for z in Z)
    return [["date", "geography", "geography code", *heads], *cells]


def flags_beside_counts(n):
    rows = [["Geography", "Age", "Men", "Symbol", "Women", "Symbol"]]
    for z, a in product(Z, A):
        rows.append([ZONES[z], AGES[a], n[z, 0, a], "E" * (a == 4), f"{n[z, 1, a]} p", ""])
    return [*rows, [], ["Footnotes:"], [1, "Counts are as of 1 July."], [2, "Preliminary."]]


def measures_in_rows(n):
    rows = [["Statistic", "County", "Sex", "Age Group", "UNIT", "VALUE"]]
    for z, s, a in product(Z, S, A):
        share = f"{100 * n[z, s, a] / n[z].sum():.1f}"
        rows.append(["Population", ZONES[z], SEXES[s], AGES[a], "Number", n[z, s, a]])
        rows.append(["Percentage of population", ZONES[z], SEXES[s], AGES[a], "%", share])
    return rows


def broad_bands_beside_narrow(n):
    rows = [["Area", "Sex", "All ages", "Under 25", "25 and over", *AGES]]
    for z, s in product(Z, S):
        own = n[z, s]
        rows.append([ZONES[z], SEXES[s], own.sum(), own[:2].sum(), own[2:].sum(), *own])
    return rows


def part_of_a_band(n):
    rows = [["Kreis", "Geschlecht", "Insgesamt", *AGES, "darunter 80+"]]
    cells = (
        [ZONES[z], SEXES[s], n[z, s].sum(), *n[z, s], n[z, s, 4] // 3] for z, s in product(Z, S)
    )
    return [*rows, *cells]


def totals_rounded_apart(n):
    rows = [["Area", "Sex", "Sum of ages", *AGES]]
    for z in Z:
        rows.append(
            [ZONES[z], "Altogether", n[z].sum() + 2, *np.add(n[z].sum(axis=0), [1, -2, 0, 3, -1])]
        )
        rows += [[ZONES[z], SEXES[s], n[z, s].sum() - z % 3, *n[z, s]] for s in S]
    return rows


def pivot_table(n):
    rows = [["Sum of persons", "", "Column Labels"], ["zone", "sex", *AGES, "Grand Total"]]
    for z in Z:
        rows += [[ZONES[z] * (s == 0), SEXES[s], *n[z, s], n[z, s].sum()] for s in S]
        rows.append([f"{ZONES[z]} Total", "", *n[z].sum(axis=0), n[z].sum()])
    return [*rows, ["Grand Total", "", *n.sum(axis=(0, 1)), n.sum()]]


def with_an_index_column(n):
    return [["", *wide(n)[0]], *([z, *row] for z, row in enumerate(wide(n)[1:]))]


def with_serial_numbers_and_codes(n):
    cells = ([z + 1, row[0], 4100 + 7 * z, *row[1:]] for z, row in enumerate(wide(n)[1:]))
    return [["Sl. No.", "Town", "Town code", *wide(n)[0][1:]], *cells]


def labels_after_counts(n):
    return [row[::-1] for row in wide(n)]


def set_off_from_the_corner(n):
    return [
        [],
        ["", "Table 2: residents, 2021"],
        [],
        *(["", *row] for row in wide(n)),
        [],
        ["", "Source: census 2021"],
    ]


def ages_in_single_years_with_a_code_for_the_total(n):
    rows = [
        ["Popolazione residente"],
        ["Codice comune", "Comune", "Età", "Totale maschi", "Totale femmine", "Totale"],
    ]
    for z in Z:
        rows += [[CODES[z], ZONES[z], a, *n[z, :, a], n[z, :, a].sum()] for a in A]
        rows.append([CODES[z], ZONES[z], 999, *n[z].sum(axis=1), n[z].sum()])
    return rows


def counts_under_the_name_total(n):
    rows = [["Total Nacional", "Provincias", "Municipios", "Sexo", "Edad", "Periodo", "Total"]]
    places = [("", "", list(Z))]
    for region, zones in REGIONS.items():
        places += [(region, "", zones), *((region, ZONES[z], [z]) for z in zones)]
    for (region, town, zones), s, a in product(places, [ALL, *S], A):
        sex = "Total" if s is ALL else ["Hombres", "Mujeres"][s]
        count = f"{n[zones][:, s, a].sum():,}".replace(",", ".")
        rows.append(["Total Nacional", region, town, sex, AGES[a], "1 de enero de 2022", count])
    return rows


def dimensions_named_over_the_heads(n):
    rows = [["Tabela 9514 - População"], ["Variável - População residente (Pessoas)"]]
    rows += [["Município", "Ano x Sexo x Idade"], ["", 2022], ["", "Homens", *[""] * 5, "Mulheres"]]
    rows.append(["", *["Total", *AGES] * 2])
    rows += [[ZONES[z], *(x for s in S for x in (n[z, s].sum(), *n[z, s]))] for z in Z]
    return [
        *rows,
        ["Fonte: Censo"],
        [],
        ["Símbolo", "Significado"],
        ["-", "Zero absoluto"],
        [0, "Zero"],
        ["X", "Inibido"],
    ]


def heads_packed_with_semicolons(n):
    sexes = {"ogółem": ALL, "mężczyźni": 0, "kobiety": 1}
    heads = [f"{age};{sex};2020;[osoba]" for age, sex in product(AGES, sexes)]
    cells = (
        [CODES[z], ZONES[z], *(n[z, s, a].sum() for a, s in product(A, sexes.values())), ""]
        for z in Z
    )
    return [["Kod", "Nazwa", *heads, ""], *cells]


def stepped_with_spaces_for_blanks(n):
    rows = [
        ["Population by region, sex, age and time"],
        ["Units: number"],
        [],
        [" ", " ", " ", "2023Q1"],
    ]
    for z in Z:
        rows.append([ZONES[z]])
        for s in S:
            rows += [[" ", ["Men", "Women"][s]], *([" ", " ", AGES[a], n[z, s, a]] for a in A)]
    return rows


def a_column_for_the_kind_of_area(n):
    rows = [["Code", "Name", "Geography", "All ages", *wide(n)[0][1:]]]
    rows.append(["K01", "FREEDONIA", "Country", n.sum(), *n.sum(axis=0).flat])
    for region, zones in REGIONS.items():
        rows.append([f"R0{zones[0]}", region, "Region", n[zones].sum(), *n[zones].sum(axis=0).flat])
        rows += [[f"E{CODES[z]}", ZONES[z], "District", n[z].sum(), *n[z].flat] for z in zones]
    return rows


def paths_for_heads(n):
    heads = [f"Population/{sex}/{age} (number)" for sex, age in product(SEXES, AGES)]
    return [["Periods", "Regions", *heads], *(["2021*", ZONES[z], *n[z].flat] for z in Z)]


def units_under_the_heads(n):
    return [wide(n)[0], ["", *["no."] * 10], *wide(n)[1:]]


def names_of_the_rows_under_the_heads(n):
    top = ["SEXP Sex", *(sex if a == 0 else "" for sex, a in product(SEXES, A))]
    return [["Counting: persons"], [], top, ["AGEP Age", *AGES, *AGES], ["SA2 (UR)"], *wide(n)[1:]]


def gaps_between_groups_of_columns(n):
    rows = [["", "", "Males", *[""] * 5, "Females"], ["Ward", "", *AGES, "", *AGES], []]
    return [*rows, *([ZONES[z], "", *n[z, 0], "", *n[z, 1]] for z in Z)]


def sexes_beside_their_sum_without_a_word(n):
    rows = [["市区町村", "年齢", "人口", "男", "女"]]
    return [*rows, *([ZONES[z], AGES[a], n[z, :, a].sum(), *n[z, :, a]] for z, a in product(Z, A))]


def medians_among_the_ages(n):
    rows = [["Characteristic", "Sex", *ZONES]]
    for s in S:
        rows += [[AGES[a], SEXES[s], *n[:, s, a]] for a in A]
        rows.append(["Median age", SEXES[s], *(38 + z for z in Z)])
    return rows


def counts_before_the_zone(n):
    cells = ([n[z, s, a], AGES[a], SEXES[s], 49001 + z] for z, s, a in product(Z, S, A))
    return [["units", "bracket", "sex", "geo_id"], *cells]


def title_directly_over_the_header(n):
    return [["Table 3", "Residents by sex and age"], *wide(n)]


def outline_in_the_download_style(n):
    heads = ["Estimate!!Total"] + [
        f"Estimate!!Total!!{s}{a}" for s in SEXES for a in ["", *(f"!!{a}" for a in AGES)]
    ]
    rows = [
        ["GEO_ID", "NAME", *(f"P12_{i:03}N" for i in range(13))],
        ["id", "Geographic Area Name", *heads],
    ]
    return [
        *rows,
        *(
            [
                f"0500000US{CODES[z]}",
                ZONES[z],
                n[z].sum(),
                *(x for s in S for x in (n[z, s].sum(), *n[z, s])),
            ]
            for z in Z
        ),
    ]


def codes_for_states_and_districts(n):
    rows = [
        ["State Code", "Distt. Code", "Area Name", "Age-group", "Persons", "Males", "Females"],
        ["", "", "", 1, 2, 3, 4],
    ]
    places = [("00", "000", "FREEDONIA", list(Z))]
    for number, (region, zones) in enumerate(REGIONS.items(), 1):
        places += [(f"0{number}", "000", f"State - {region}", zones)]
        places += [(f"0{number}", f"00{z + 1}", f"District - {ZONES[z]}", [z]) for z in zones]
    for (*place, zones), a in product(places, [ALL, *A]):
        own = [n[zones][:, s, a].sum() for s in (ALL, *S)]
        rows.append([*place, "All ages" if a is ALL else AGES[a], *own])
    return rows


def a_preamble_that_says_count(n):
    return [["Measure", "Count"], [], *wide(n)]


def one_country_in_every_row(n):
    return [["Country", "Name", *wide(n)[0][1:]], *(["Freedonia", *row] for row in wide(n)[1:])]


def namesakes_under_subtotals(n, subtotal="Total"):
    rows = [["State", "Town", *wide(n)[0][1:]]]
    for region, zones in REGIONS.items():
        rows.append([region, subtotal, *n[zones].sum(axis=0).flat])
        rows += [[region, ZONES[at], *n[z].flat] for at, z in enumerate(zones)]
    return rows


def namesakes_under_blank_subtotals(n):
    return namesakes_under_subtotals(n, "")


def namesakes_under_headings(n):
    rows = [["Township", *wide(n)[0][1:]]]
    for region, zones in REGIONS.items():
        rows += [[f"{region} County"], *([ZONES[at], *n[z].flat] for at, z in enumerate(zones))]
    return rows


def census_pieces_with_zeros_for_the_state(n):
    rows = [["STATE", "COUNTY", *wide(n)[0][1:]]]
    for state, zones in enumerate([[0, 1, 2], [3, 4, 5]], 8):
        rows.append([state, 0, *n[zones].sum(axis=0).flat])
        rows += [[state, 2 * at + 1, *n[z].flat] for at, z in enumerate(zones)]
    return rows


def sexes_run_into_the_ages(n):
    heads = [f"{sex}{age.replace('-', '_')}" for sex, age in product("MF", AGES)]
    return [["Area", *heads], *wide(n)[1:]]


def sexes_after_a_common_stem(n):
    heads = [f"pop_{sex}_{age}" for sex, age in product("mf", AGES)]
    return [["Area", *heads], *wide(n)[1:]]


def numbered_dimensions_that_name_themselves(n):
    ends = ["code", "label", "attribute_code", "attribute_label"]
    heads = [f"{number}_variable_{end}" for number, end in product("123", ends)]
    rows = [["time", *heads, "value", "value_unit"]]
    for z, s, a in product(Z, [ALL, *S], A):
        sex = ["", "Insgesamt"] if s is ALL else [f"GES{'MW'[s]}", SEXES[s]]
        cell = ["2022-05-15", "GEOGM4", "Gemeinden", CODES[z], ZONES[z], "GESCH1", "Geschlecht"]
        cell += [*sex, "ALTKL2", "Alter", f"ALT{a}", AGES[a]]
        count = n[z, s, a].sum()
        rows += [[*cell, count, "Anzahl"], [*cell, f"{100 * count / n[z].sum():.1f}", "%"]]
    return rows


def an_id_for_each_cell(n):
    cells = (
        [f"E{CODES[z]}", s + 1, SEXES[s], AGES[a], n[z, s, a], f"Nm-{z}d{s}d{a}"]
        for z, s, a in product(Z, S, A)
    )
    rows = ([number, *cell] for number, cell in enumerate(cells))
    return [["ID", "GEOGRAPHY", "C_SEX", "C_SEX_NAME", "C_AGE_NAME", "OBS_VALUE", "URN"], *rows]


def tidy(n):
    cells = ([CODES[z], SEXES[s], AGES[a], n[z, s, a]] for z, s, a in product(Z, S, A))
    return [["zone", "SEX", "AGE", "count"], *cells]


def tidy_with_totals(n):
    rows = tidy(n)
    rows += [[CODES[z], SEXES[s], "Total", n[z, s].sum()] for z, s in product(Z, S)]
    return [*rows, ["Total", "", "", n.sum()]]


def tidy_reversed_under_a_title(n):
    return [["Controls, 2021"], [], *(row[::-1] for row in tidy(n))]


LAYOUTS = [
    own
    for name, own in list(globals().items())
    if getattr(own, "__module__", "") == __name__ and name != "simulate"
]
