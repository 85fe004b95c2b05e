"""Three ready scenarios for the simulated town."""

from pathlib import Path

from popsynth.errors import InputError
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.study.scenario import Scenario

# Made-up numbers of net movers a year, in the form that the Migration page gives.
_FORECAST = """\
place,forecast,low,high
Centre,520,180,860
West,140,-60,340
South,-160,-380,60
East,-240,-450,-30
North,90,-110,290
"""


def ready_scenarios(baseline: Baseline, folder: Path) -> list[Scenario]:
    """Those that suit the run, which are none unless it is of the demo town."""
    if not baseline.study.simulated or baseline.study.scenarios:
        return []
    forecast = folder / "simulated_forecast.csv"
    folder.mkdir(parents=True, exist_ok=True)
    forecast.write_text(_FORECAST)
    ageing = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 30}
    homes = {"households": 800, "mix": {"DWELLING": {"flat": 80}, "CARS": {"0": 40}}}
    ready = [
        {"name": "An ageing town", "levers": [ageing]},
        {
            "name": "A new district",
            "new_zones": [{"name": "Riverside", "like": "Z20"}],
            "levers": [{"kind": "development", "zones": ["Riverside"], **homes}],
        },
        {
            "name": "A migration forecast",
            "levers": [{"kind": "migration", "file": forecast, "years": 5}],
        },
    ]
    return [scenario for scenario in map(Scenario.checked, ready) if _suits(baseline, scenario)]


def _suits(baseline: Baseline, scenario: Scenario) -> bool:
    try:
        preview(baseline, scenario)
    except InputError:
        return False
    return True
