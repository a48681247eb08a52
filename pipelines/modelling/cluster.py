"""Training on a Dask cluster, where the table stays spread over the workers."""

import math
from collections import Counter
from functools import partial, reduce
from operator import add, getitem
from typing import TYPE_CHECKING, Any

import numpy as np

from windthrow.engine.models.columns import Columns
from windthrow.engine.models.rows import Profile, Rows, sample
from windthrow.engine.models.training import Boosting, Training
from windthrow.pipelines.modelling.loading import load_part, require_outages
from windthrow.pipelines.runtime.workers import require_access, stable
from windthrow.storage.training_table.parts import Part, Reader

if TYPE_CHECKING:
    import xgboost
    from distributed import Client, Future


def on_cluster(client: "Client", parts: list[Part], reader: Reader, columns: Columns) -> Training:
    """Deal the parts out to the workers. Only summaries and a bounded sample come back."""
    workers = stable(client)
    require_access(client, parts)
    shares = 1 if len(parts) % len(workers) == 0 else math.ceil(2 * len(workers) / len(parts))
    work = [(part, share) for part in parts for share in range(shares)]
    loaded = [
        client.submit(
            load_part,
            *(part, reader, columns, share, shares),
            workers=[workers[number % len(workers)]],
            allow_other_workers=True,
            pure=False,
        )
        for number, (part, share) in enumerate(work)
    ]
    summaries = client.gather([client.submit(getitem, each, slice(1, None)) for each in loaded])
    profiles, tallies = zip(*summaries, strict=True)
    profile = reduce(add, profiles)
    require_outages(profile, sum(tallies, Counter()), columns, reader.source, "train")
    samples = [client.submit(_sample, each, profile, seed) for seed, each in enumerate(loaded)]
    return Training(
        columns=columns,
        profile=profile,
        sample=Rows.join(client.gather(samples)),
        boost=partial(boost_on_cluster, client, list(zip(loaded, profiles, strict=True))),
        gather=lambda: Rows.join([result[0] for result in client.gather(loaded)]),
    )


def _sample(loaded: tuple[Any, ...], whole: Profile, seed: int) -> Rows:
    return sample(loaded[0], whole, seed)


def _inputs(loaded: tuple[Any, ...], job: Boosting) -> tuple[Any, ...]:
    return job.inputs(loaded[0])


def boost_on_cluster(
    client: "Client", parts: list[tuple["Future", Profile]], job: Boosting
) -> "xgboost.Booster":
    """Fit one booster through xgboost.dask, on the workers that hold rows for it."""
    from windthrow.pipelines.modelling.checkpoints import boost

    with client.as_current():
        return boost(client, job, partial(_matrix, client, parts, job))


def _matrix(client: "Client", parts: list[tuple["Future", Profile]], job: Boosting) -> Any:
    import dask.array as da
    import xgboost.dask

    chunks = []
    for loaded, profile in parts:
        # XGBoost discards the model of a worker whose partitions are empty.
        if count := int(profile.rated if job.task == "severity" else profile.rows):
            inputs = client.submit(_inputs, loaded, job, pure=False)
            shapes = [(count, len(profile.low)), (count,), (count,)][: 3 if job.unit_rate else 2]
            arrays = (client.submit(getitem, inputs, n) for n in range(len(shapes)))
            chunks.append(
                [da.from_delayed(*pair, np.float32) for pair in zip(arrays, shapes, strict=True)]
            )
    x, target, *weight = (da.concatenate(column) for column in zip(*chunks, strict=True))
    return xgboost.dask.DaskQuantileDMatrix(
        client, x, target, weight=weight[0] if weight else None, max_bin=job.parameters["max_bin"]
    )
