"""Tiny studies whose right answers can be worked out by hand."""

from popsynth import inputs
from popsynth.study import Study

# Four households in two districts, and one resident of group quarters in QUARTERS.
HOUSEHOLDS = """household_id,district,weight,SIZE,TENURE,INCOME
1,north,10,1,own,10000
2,north,20,2,rent,30000
3,south,30,2,own,50000
4,south,40,3,own,"""
PERSONS = """household_id,AGE,SEX,pweight
1,70,f,10
2,30,m,20
2,31,f,20
3,40,m,30
3,10,f,30
4,45,f,40
4,46,m,40
4,3,m,40"""
QUARTERS = {
    "households": HOUSEHOLDS + "\n5,north,0,1,,",
    "persons": PERSONS + "\n5,20,m,7",
    "also": {"sample": {"group_quarters": "weight == 0"}},
}
TENURE = "zone,TENURE,count\na,own,6\na,rent,4\nb,own,3\nb,rent,2"
CROSSWALK = "zone,district\na,north\nb,south"
ONE_TOWN = "zone,town\na,T\nb,T"


def study_in(
    folder, *, households=HOUSEHOLDS, persons=PERSONS, crosswalk=None, also=None, **tables
):
    """Each table is its text, or its text and its settings."""

    def written(name, text):
        (folder / f"{name}.csv").write_text(f"{text}\n", encoding="utf-8")
        return folder / f"{name}.csv"

    pairs = {name: (own, {}) if isinstance(own, str) else own for name, own in tables.items()}
    study = Study().updated(
        sample={
            "persons": written("persons", persons),
            "households": households and written("households", households),
        },
        controls=[{"file": written(name, text)} | own for name, (text, own) in pairs.items()],
        geography={"crosswalk": crosswalk and written("crosswalk", crosswalk)},
    )
    return study.updated(**(also or {}))


def targets(study, name):
    """A table as {zone: {cell: target}}."""
    table = next(table for table in inputs.load(study).controls if table.name == name)
    labels = [cell.label for cell in table.cells]
    rows = zip(table.zones, table.targets.tolist(), strict=True)
    return {zone: dict(zip(labels, row, strict=True)) for zone, row in rows}


def said(study, words):
    return [problem for problem in inputs.check(study) if words in str(problem)]


def remedied(study, words, label):
    """The study after a click on a remedy of the problem that has these words."""
    remedies = (remedy for problem in said(study, words) for remedy in problem.remedies)
    return next(remedy for remedy in remedies if label in remedy.label).applied(study)
