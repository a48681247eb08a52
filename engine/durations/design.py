"""The settings of a duration model, and the variants that the experiments compare."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Design:
    """A prediction for time t covers `window_hours` from t, and is made `horizon_hours` before."""

    horizon_hours: float
    window_hours: int
    history_hours: int
    alpha: float
    beta: float
    neighbours: int
    dimensions: int
    text_dimensions: int

    @property
    def horizon_s(self) -> int:
        return round(self.horizon_hours * 3600)

    @property
    def window_s(self) -> int:
        return self.window_hours * 3600


@dataclass(frozen=True)
class Variant:
    """`learner` is xgboost, hmn, lstm, gru or flat. `network` is multiplex, merged or None.

    `platforms` of None means all. Without `live`, it reads neither outages nor forecasts.
    A `shuffle` above 0 is the seed by which the labels are shuffled.
    """

    name: str
    learner: str
    network: str | None = "multiplex"
    platforms: tuple[str, ...] | None = None
    live: bool = True
    shuffle: int = 0

    def groups(self, available: Iterable[str]) -> list[str]:
        """Those of the groups of features that it reads."""

        def wanted(group: str) -> bool:
            kind, _, platform = group.partition(":")
            if platform:
                chosen = self.platforms is None or platform in self.platforms
                return chosen and not (kind == "text" and self.learner == "flat")
            live = self.live and group in ("history", "forecast")
            return live or group in ("weather", "area", self.network)

        return sorted(filter(wanted, available))


WEATHER_ONLY = Variant("weather", "xgboost", network=None, platforms=(), live=False)
BASELINES = (
    Variant("hmn", "hmn"),
    Variant("xgboost", "xgboost"),
    Variant("lstm", "lstm", network=None),
    Variant("gru", "gru", network=None),
    Variant("non-hierarchical", "flat"),
    Variant("single-layer", "hmn", network="merged"),
)


def ablations(learner: str, platforms: list[str]) -> list[Variant]:
    """The paper's Table 4, after a variant with neither posts nor network to measure them by."""
    variants = [Variant("neither", learner, None, ()), Variant("network", learner, platforms=())]
    variants += [Variant(platform, learner, None, (platform,)) for platform in platforms]
    if len(platforms) > 1:
        variants.append(Variant("+".join(platforms), learner, None))
    if platforms:
        variants.append(Variant("+".join([*platforms, "network"]), learner))
    return variants
