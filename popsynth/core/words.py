"""The words that name a role, a sex or a total, in the languages of many offices."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

Role = Literal[
    "age", "sex", "income", "household_size", "employment", "student", "vehicles", "group_quarters"
]


class Words:
    """Patterns separated by spaces, with _ for a space in one. Case and punctuation are ignored."""

    def __init__(self, patterns: str) -> None:
        self.patterns = patterns

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        choices = "|".join(self.patterns.split()).replace("_", " ")
        return re.compile(rf"(?<!\w)(?:{choices})(?!\w)")

    def within(self, label: str) -> bool:
        """Whether one of the words is somewhere in a label."""
        return bool(self._pattern.search(bare_words(label)))

    def are(self, label: str) -> bool:
        """Whether one of the words is the whole label."""
        return bool(self._pattern.fullmatch(bare_words(label)))


def bare_words(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|[%±$£€]", label.lower()))


TOTAL = Words(r"""
    (grand_|sub_?)?totals? totale?s? totaal totalt totali totais totaux insgesamt gesamt zusammen
    summe yhteensä i_?alt samtliga alls ensemble ogółem razem celkem spolu összesen skupaj ukupno
    kokku iš_viso pavisam toplam jumlah σύνολο итого всего усього
    ^tot(_p)?$ 総数 合計 合计 总计 합계 男女計
    altogether
    both_(sexes|genders) ambos_(os_)?sexos les_deux_sexes beide_geschlechter begge_kjønn båda_könen
    оба_пола all_(ages|persons|people|households|categories|usual_residents|areas|regions|sexes)
    todas_las_edades tous_(les_)?âges
""")


TIME = Words(r"""
    years? date time(_period)? periods? ref_date quarter jahr stichtag année año ano anno år vuosi
    jaar perioden periodo tid rok год (西暦_)?年 西暦
""")
AGE = Words(r"""
    ages? agep aged âge age(gr|band|cat|class|y|\d)\w* (person|rid)age(yr)? alter(s\w*)? edad idade
    età eta ålder alder ikä ika leeftijd\w* wiek возраст 年齢
""")
SEX = Words(r"""
    sex gender (person|p)sex riagendr sexe sexo sesso geschlecht kön køn kjønn sukupuoli geslacht
    пол
""")
MALE = Words(r"""
    m males? m[ae]n männlich männer hommes? masculin hombres? varones homens maschi män menn mænd
    miehet mannen mężczyźni muži мужчины 男
""")
FEMALE = Words(r"""
    f w females? wom[ae]n weiblich frauen femmes? féminin mujer(es)? mulheres femmine kvinnor
    kvinner kvinder naiset vrouwen kobiety ženy женщины 女
""")
SEXES = Words(MALE.patterns + FEMALE.patterns)
SIZE_NAMES = ("size", "household_size", "hh_size", "hsize", "NP", "NUMPREC", "persons", "hx040")

_ROLE_NAMES: dict[Role, Words] = {
    "age": AGE,
    "sex": SEX,
    "income": Words("income hhincadj hhadjinc hincp hinc (hh|household)income einkommen revenu"),
    "household_size": Words(f"{' '.join(SIZE_NAMES).lower()} (hh|household)size"),
    "employment": Words("esr work employment employed activity (work|employment)status"),
    "student": Words("student sch (school_)?enrol+ment"),
    "vehicles": Words("auto_?ownership veh vehicl vehicles autos cars"),
    "group_quarters": Words("typehugq gq(_?type)? group_quarters(_type)?"),
}
# Words that do not change a role: `age in years` is the age, but `age of head` is not.
_NEUTRAL = Words(r"""
    p persons? respondent hh household n num number total in of d de en \d+ years? yrs? jahren
    groups? grp bands? class(es)? cat category code status groupe gruppe grupo classe tranche
""")


_CLASSIFICATIONS = Words(r"""
    (occ(p|en|soc|upation)?|ind(p|cen|naics|ustry)?|soc|sic|socp|fod\dp|anc\dp|lanp|pobp|bpl)\d*
    (isco|isic|naics|nace|anzsco|anzsic|nuts)\w* profession beruf branche ocupación sector
    (home|work|pow|mig|res)?(puma|tract|taz|maz|zone|zip|county|state)(ce|fp|fips?|id)?\d*
    (post|postal|zip|area)code geoid\d* fips zcta\d* [lm]soa\d* plz mgra cbsa district region ward
    municipality commune gemeinde province city town country (birth|work)?place powsp migsp
""")
_QUALIFIERS = Words(r"""
    p person hh household home residence work job school birth origin destination previous
    current main major minor detailed census of \d+d? digits? groups? class cat category
""")
_CODE = Words(r"\w*codes?$ (?<=\s)id$")
_PREPOSITIONS = Words("at by from in per to within")


def names_classification(name: str) -> bool:
    """Tell whether a column's name says that its numbers are codes of jobs, places or the like.

    `work_zone` and `job_code` hold codes. `zone_income` and `years_at_postcode` may not.
    """
    if _CODE.within(name):
        return not _PREPOSITIONS.within(name)
    words = [word for word in bare_words(name).split() if not _QUALIFIERS.are(word)]
    return bool(words) and all(map(_CLASSIFICATIONS.are, words))


def role_named(name: str) -> tuple[Role, int] | None:
    """The role that a column's name stands for, and a rank: the lower, the more usual the name."""
    core = " ".join(word for word in bare_words(name).split() if not _NEUTRAL.are(word))
    for penalty, text in ((0, name), (100, core)):
        for role, words in _ROLE_NAMES.items():
            if words.are(text):
                each = words.patterns.split()
                return role, penalty + next(n for n, own in enumerate(each) if Words(own).are(text))
    return None


def sex_of(label: str) -> Literal["male", "female"] | None:
    return "male" if MALE.are(label) else "female" if FEMALE.are(label) else None


def sexes(labels: Iterable[str]) -> dict[str, str]:
    """The label for each sex, if the labels name both."""
    found: dict[str, str] = {sex: label for label in labels if (sex := sex_of(label))}
    return found if len(found) == 2 else {}
