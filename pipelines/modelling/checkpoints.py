"""Boosting on a cluster that may lose a worker. XGBoost's workers fail together when one does."""

import time
import uuid
from collections.abc import Callable
from typing import Any

import xgboost
import xgboost.dask
from distributed import Client, get_client
from distributed.comm import get_address_host

from windthrow.engine.models.training import Boosting
from windthrow.pipelines.runtime import summary, workers

ATTEMPTS = 6
_ROUNDS_A_CHECKPOINT = 10
# How long a worker waits for a silent peer. XGBoost's own default is half an hour.
_TIMEOUT_S = 300


class Checkpoint(xgboost.callback.TrainingCallback):
    """Keeps the trees so far in the scheduler, which outlives any worker."""

    def __init__(self) -> None:
        super().__init__()
        self.key = f"windthrow-checkpoint-{uuid.uuid4().hex}"

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if (epoch + 1) % _ROUNDS_A_CHECKPOINT == 0 and xgboost.collective.get_rank() == 0:
            get_client().set_metadata(self.key, bytes(model.save_raw()))
        return False

    def load(self, client: Client) -> xgboost.Booster | None:
        saved = client.get_metadata(self.key, None)
        return xgboost.Booster(model_file=bytearray(saved)) if saved else None


def boost(client: Client, job: Boosting, matrix: Callable[[], Any]) -> xgboost.Booster:
    """`matrix` places the rows on the workers that there are, anew for each attempt."""
    checkpoint, members = Checkpoint(), set(workers.present(client))
    # The scheduler runs the tracker, and cannot bind the address of a service in front of it.
    host = get_address_host(client.scheduler_info()["address"])
    network = xgboost.collective.Config(
        tracker_host_ip=host, timeout=_TIMEOUT_S, tracker_timeout=_TIMEOUT_S
    )
    for attempt in range(ATTEMPTS):
        earlier = checkpoint.load(client)
        done = earlier.num_boosted_rounds() if earlier else 0
        if attempt:
            summary.remark("train", f"a worker was lost; boosting resumed after round {done}")
        try:
            booster = xgboost.dask.train(
                client,
                job.parameters,
                matrix(),
                job.rounds - done,
                xgb_model=earlier,
                callbacks=[checkpoint],
                coll_cfg=network,
            )["booster"]
        except Exception:
            time.sleep(workers.SETTLE_S)
            if members <= workers.present(client).keys():
                raise
            members = set(workers.stable(client))
        else:
            client.set_metadata(checkpoint.key, None)
            return booster
    raise workers.ClusterError(
        f"Training lost a worker {ATTEMPTS} times. Give workers more memory or steadier nodes, "
        "and run again."
    )
