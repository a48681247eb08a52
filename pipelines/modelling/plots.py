"""`plot`: the figures of a saved model or evaluation, drawn from its tables."""

from windthrow.engine.errors import InputError
from windthrow.pipelines.modelling.publishing import Made, Request
from windthrow.storage.location import Location, Source
from windthrow.storage.models import EVALUATION, MODEL, Evaluation, Model
from windthrow.storage.publishing import Format, Output, key_of

_NAMES = (
    *("importance", "dependence", "ratios"),
    *("calibration", "totals", "confusion", "permutation", "screening", "objects"),
)
FIGURES = Format(name="plot", version=1, owns=tuple(f"{n}.png" for n in _NAMES), command="plot")


def plot(source: Model | Evaluation | Source, *, to: Source) -> list[str]:
    """Write a PNG file for each figure that the source has tables for, and give their names."""
    saved = source if isinstance(source, Model | Evaluation) else _open(Location.of(source))

    def make() -> Made:
        from windthrow.pipelines.figures.models import png_figures

        files = png_figures(saved)
        if not files:
            raise InputError("This model has no figures of its own. Plot its evaluation instead.")
        return files, ", ".join(files)

    return sorted(Request(FIGURES, key_of(dict(saved.files)), {}).publish(to, make))


def _open(place: Location) -> Model | Evaluation:
    if Output.find(place.require(), EVALUATION):
        return Evaluation.open(place)
    if Output.find(place, MODEL):
        return Model.open(place)
    raise InputError(f"{place} is no model or evaluation. Give a folder from train or evaluate.")
