"""The names of the models, and what each is made of."""

from dataclasses import dataclass
from difflib import get_close_matches

from windthrow.engine.errors import InputError

DEFAULT = "default"
# A gated hurdle, and the scores of occurrence, call an outage from this probability.
GATE = 0.5
_PAPER_OCCURRENCE = ("logistic", "forest", "xgboost", "cnn")
_PAPER_SEVERITY = ("forest", "xgboost", "cnn")
CLASSIFIERS = ("forest", "svc", "bayes", "gp", "mlp", "xgboost")


@dataclass(frozen=True)
class Recipe:
    occurrence: str | None
    severity: str | None
    gated: bool = False

    @property
    def has_spread(self) -> bool:
        """Intervals take five more fits of each stage, so the slow learners go without."""
        return not (self.gated or {self.occurrence, self.severity} & {None, "forest", "cnn"})


_PAIRS = {
    f"{first}+{second}{suffix}": Recipe(first, second, gated=bool(suffix))
    for first in (*_PAPER_OCCURRENCE, "monotone")
    for second in (*_PAPER_SEVERITY, "negbin", "monotone")
    for suffix in ("", "-gated")
}
_RECIPES = {
    DEFAULT: Recipe("monotone", "monotone"),
    "zero": Recipe(None, "zero"),
    "mean": Recipe(None, "mean"),
    "rate": Recipe("mean", "mean"),
    "wind": Recipe("wind", None),
    **{f"{name}-binary": Recipe(name, None) for name in _PAPER_OCCURRENCE},
    **{f"{name}-direct": Recipe(None, name) for name in _PAPER_SEVERITY},
    **_PAIRS,
}
COUNT_BASELINES = ("zero", "mean", "rate", "wind")
CLASS_BASELINES = ("majority",)
PAPERS = {
    "night-lights": (
        *(f"{name}-binary" for name in _PAPER_OCCURRENCE),
        *(f"{name}-direct" for name in _PAPER_SEVERITY),
        *(f"{a}+{b}-gated" for a in _PAPER_OCCURRENCE for b in _PAPER_SEVERITY),
    ),
    "tract": ("logistic+negbin",),
    "storm-objects": CLASSIFIERS,
}


def recipe(name: str) -> Recipe:
    return _RECIPES[name]


def checked_name(name: str, *, classes: bool) -> str:
    """The name as it is listed. `classes` says whether the label is a damage class."""
    known = (DEFAULT, *CLASSIFIERS, *CLASS_BASELINES) if classes else tuple(_RECIPES)
    if (plain := name.lower().replace(" ", "")) in known:
        return plain
    if classes:
        raise InputError(f"No model of damage classes is named '{name}'. Use {', '.join(known)}.")
    close = get_close_matches(plain, known, cutoff=0.5) or [DEFAULT, "logistic+negbin"]
    raise InputError(
        f"No model of counts is named '{name}'. Try {' or '.join(close)}; "
        "`windthrow train --help` lists the names."
    )
