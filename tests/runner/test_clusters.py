import os
import platform
import shutil
import subprocess
import threading
import warnings

import pytest

import rl_triad as rt


@pytest.fixture
def cluster():
    """A scheduler with no workers yet. Those added are threads of this process."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


def run_on(cluster):
    return rt.run("Howard", "QLearning", steps=50, seeds=2, scheduler=cluster.scheduler_address)


@pytest.mark.filterwarnings("always")
def test_a_scheduler_with_no_workers_is_reported_and_then_waited_for(cluster, monkeypatch):
    def add_a_worker(message, *_):
        if "has no workers" in str(message):
            reports.append(message)
            cluster.scale(1)

    reports = []
    monkeypatch.setattr(warnings, "showwarning", add_a_worker)
    assert run_on(cluster).seeds["QLearning"].tolist() == [0, 1]
    assert len(reports) == 1


@pytest.mark.filterwarnings("ignore")
def test_a_worker_with_another_python_is_refused(cluster, monkeypatch):
    def version():
        return "3", "11" if threading.current_thread() is threading.main_thread() else "12", "0"

    cluster.scale(1)
    monkeypatch.setattr(platform, "python_version_tuple", version)
    with pytest.raises(ValueError, match=r"worker has Python 3\.12, .* started with 3\.11"):
        run_on(cluster)


@pytest.mark.skipif(not shutil.which("bash"), reason="the sample is a bash script")
def test_one_task_of_the_slurm_sample_does_its_own_share(root):
    script = 'rl-triad() { echo "$@"; }\n' + (root / "benchmarks/studies/array.slurm").read_text()
    task = {"SLURM_ARRAY_TASK_ID": "5", "SLURM_ARRAY_TASK_COUNT": "1", "SLURM_CPUS_PER_TASK": "4"}
    command = subprocess.check_output(["bash", "-c", script], env=os.environ | task, text=True)
    assert "#SBATCH --array=0-7" in script
    assert "--shard 5/8" in command
