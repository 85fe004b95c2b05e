"""x"""

import re
from functools import cached_property


class Words:
    """Patterns parted by spaces, in which _ stands for a space. Case and punctuation are moot."""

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


AGE = Words(r"ages? aged âge alter\w* edad idade età ålder alder ikä leeftijd wiek возраст 年齢")
SEX = Words(r"sex gender sexe sexo sesso geschlecht kön køn kjønn sukupuoli geslacht пол")
TOTAL = Words(r"""
    (grand_|sub_?)?totals? totale?s? totaal totalt totali totais totaux insgesamt gesamt zusammen
    summe yhteensä i_?alt samtliga alls ensemble ogółem razem celkem spolu összesen skupaj ukupno
    kokku iš_viso pavisam toplam jumlah σύνολο итого всего усього
    ^tot(_p)?$ 総数 合計 合计 总计 합계 男女計
    both_(sexes|genders) ambos_(os_)?sexos les_deux_sexes beide_geschlechter begge_kjønn båda_könen
    оба_пола all_(ages|persons|people|households|categories|usual_residents|areas|regions|sexes)
    todas_las_edades tous_(les_)?âges
""")
