"""What tables call their totals, margins, zones and dates, in the languages of many offices.

A word only suggests that a label is a total. The sums then have to agree.
"""

import re

import pandas as pd

from popsynth.core.words import AGE, SEX, TIME, Words, bare_words

PERHAPS_TOTAL = Words(r"""
    ^(all|alle|alla|tous|toutes|todos|todas|tutti|все|any|both|overall|sum|tot|t|p|hm|計|계)
    ^(persons|people|population|households)$
""")
WHOLE_AREA = Words(r"""
    (the_)?whole_(country|state|region|area|city) nationwide national koko_maa hela_landet
    hele_landet riket all_denmark eu_?\d\d(_\d{4})? ea_?\d\d eea_?\d\d efta euro_area(_.*)?
    european_union(_.*)?
""")
PART = Words(r"""
    ^(of_whi(ch|om)|darunter|dont|varav|heraf|herav|waarvan|di_cui|de_los_cuales|joista|w_tym|из_них)
""")
NO_COUNT = Words(r"""
    margins?_of_error moe_\w+ \w+_moe ± standard_(error|deviation) std_?err annotation
    confidence_(interval|limit) (lower|upper)_(bound|ci|limit) coefficient_of_variation
    ^\D*(per_?cent(age)?s?|%|pct|prozent|procent|pourcentage|porcentaje|anteil|andel|osuus)
    ^(share|proportion) ratio$ (sex|dependency)_ratio \w+_rate$ density per_(1_?0+|km2?|sq|hectare)
    ^(median|mean|average|avg)_\w+ durchschnitts\w+ (âge|edad)_(moyen|médian|media)
    ^(net_|numeric_)?change(_\d+)*$ ^[bcs]\d{4,5}\w*(_c\d\d)?_\d{3}(m|ma|ea)$ ^a\w{3}m\d{3}$
    ^(lat|lon|lng|latitude|longitude|acres|hectares|a(land|water)\d*|sq_?(mi|km)|km2)$
    ^shape_(area|leng(th)?)$ ^area_(ha|km2|sq_?(mi|km))$ ^(median|avg)\w{3,}
""")
"""Measures beside the counts, with the US census's codes for errors and a map's own columns."""
NO_VALUE = Words(r"n_?a nan null none missing unknown")
SERIAL = Words(r"index unnamed_0 x row(_?(id|no|number))? (object|f|o)id s[lr]?_no")
"""What programs and printers call the column that numbers the rows."""
ERROR = Words(r"moe r?se cv")
"""Short names for measures of error. Among many labels, they are more likely places."""
REMARK = Words(r"""
    remarks? comments? (foot)?notes? (obs_)?flags? obs_status symbols? is_total source_cell vector
    coordinate conf_status value_q
""")
COUNT = Words(r"count (obs_)?value observation valor valeur wert n freq(uency)? number anzahl")
THOUSANDS = Words(r"""
    (?<!per_)thousands ^thousand (?<![\d$£€]_)000s?$ (in|x|en|i)_1_?000 milliers tausend tsd
    tusental miles_de migliaia тыс тысяч 千人
""")
ZONE = Words(r"""
    zon[aei]s? zone_?id [tm]az\d* geo(id\d*|graph\w+|code)? géographie areas? regions? région
    régions región regione regio(_s)? districts? tracts? block(_?groups?)? puma\w* count(y|ies)
    states? provinces? provincias? municip\w+ communes? comun[ae] départements? departments? kreise?
    gemeinden? gemeenten? bezirke? bundesl(and|änder) kommune?r? alue kunta län fylke område wards?
    parish(es)? city cities towns? villages? country countries territor\w+ prefectures? cantons?
    neighbou?rhoods? suburbs? boroughs? local_authorit\w+ places? locations? localit\w+ postcodes?
    zip zcta\d* fips [lm]soa\w* oa\d* sa[1-4] lga nuts\d? iris codgeo ags powiat gmina okres kraj
    plz poa townships? subdivisions? ^land$ район регион 地域 (都道府県|市区町村)名?
""")
ABOUT_PLACE = Words(r"birth origin type status size class urban rural floor citizenship")
"""With one of these, `Country of birth` or `Area type` is an attribute."""
MEASURE = Words(r"estimates? population persons households dwellings counts? values?")
SETTING = Words(r"city towns? villages? suburbs? country state")
"""Words for zones that are categories too: of where people live, or whom they rent from."""
CODE = Words(r"""
    codes? id cod código kod koodi key no nr mnemonic name nom nombre
    (state|county|tract|blkgrp|block)(a|fp|ce)\d*
""")
YEARS_OLD = Words(r"years? yrs? ans años anos anni jahren? jaar år лет 歳")
TOPIC = Words(r"""
    (?<!row_)labels? categor(y|ies) characteristics? variables? indicators? measures? units? size
    income tenure race ethnic\w* status type class group(ing)? education occupation industry bracket
    marital religion language nationality disability work employment activity
""")
HEADS = "column"
"""The reader's name for the labels that head a wide table's columns."""
A_YEAR = re.compile(r"(?<!\d)(?:19|20|21)\d\d(?!\d)")


def names_code(name: str) -> bool:
    """Whether a column of numbers with this name holds codes or dates: `Region code`, `TAZ`."""
    parts = bare_words(name).split()
    is_id = bool(parts) and CODE.are(parts[-1]) and len(bare_words(name)) > 2  # ID is Idaho.
    return is_id or TIME.are(name) or (ZONE.are(name) and not SETTING.are(name))


def names_attribute(name: str) -> bool:
    """Tell whether a name says what its labels are categories of, as `Age group` does."""
    has_topic = AGE.within(name) or SEX.within(name) or TOPIC.within(name)
    return has_topic and not ZONE.within(name)


def names_dimension(name: str) -> bool:
    """Tell whether a text could head a column of labels, and could not be one of them."""
    kinds = (ZONE, CODE, TIME, AGE, SEX, TOPIC)
    parts = bare_words(name).split()
    # `Zone 7` is a label, and `Age group 3` a name with a footnote.
    if len(parts) > 2 and not parts[0].isdecimal():
        parts = [part for part in parts if not part.isdecimal()]
    return bool(parts) and all(any(kind.are(part) for kind in kinds) for part in parts)


def holds_years(name: str, column: "pd.Series[str]") -> bool:
    """Tell whether a column holds target years, and not, say, the year that a home was built."""
    bare = re.sub(r"(?i)^(target|forecast|projection|model|scenario|plan)", "", name)
    labels = column.cat.categories
    # Heads such as own2020 and rent2020 are categories.
    is_time = TIME.are(bare) or (name == HEADS and len({A_YEAR.sub("", n) for n in labels}) == 1)
    return is_time and all(len(A_YEAR.findall(label)) == 1 for label in labels)
