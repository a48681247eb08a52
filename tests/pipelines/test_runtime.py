import numpy as np
import pytest

from windthrow.engine.errors import InputError
from windthrow.pipelines import collect
from windthrow.pipelines.runtime.compute import connect
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.storage.publishing import Format, Output, Publisher

FORM = Format(name="notes", version=1, owns=("notes",), command="notes")


@pytest.mark.parametrize("where", ["threads", "processes", "cluster"])
def test_map_keeps_the_order(request, where):
    place = {"workers": 2}
    if where == "cluster":
        place = {"scheduler": request.getfixturevalue("scheduler")}
    with connect(**place) as compute:
        results = compute.map(
            np.add, range(20), label="add", shared=[np.ones(2)], processes=where == "processes"
        )
        assert [result.tolist() for result in results] == [[n + 1, n + 1] for n in range(20)]


def test_bad_input_fails_only_its_own_job(tmp_path):
    def task(job, folder, bad):
        if job.name in bad:
            raise InputError(f"{job.name} is corrupt")
        return folder.piece(job.name, job.key, {f"notes/{job.name}": b"x"})

    def run(bad):
        with connect(2) as compute, Publisher(tmp_path, FORM) as out:
            build(out, compute, task, [Job(n, "k") for n in "abcd"], stage="notes", shared=[bad])
            out.finish()

    with pytest.raises(InputError, match="b is corrupt"):
        run("b")
    with collect() as summary:
        run("")
    assert (summary["notes", "blocks written"], summary["notes", "blocks up to date"]) == (1, 3)
    assert len(Output.open(tmp_path, FORM).files()) == 4


def test_workers_and_a_scheduler_exclude_each_other():
    with pytest.raises(InputError, match="Give one"), connect(2, "tcp://127.0.0.1:1"):
        pass
