"""Saved work, processes and clusters change how long a joint run takes, and never its result."""

import dataclasses
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

import freeform
from freeform.inference import tasks

QUICK = {"rp": 4, "seed": 1, "threads": 1}


@pytest.fixture(scope="module")
def mocks():
    return freeform.make_mocks(21, seed=4, images="doubles").lenses


@pytest.fixture(scope="module")
def plain(mocks):
    return freeform.joint(mocks[:12], **QUICK)


@pytest.fixture
def worked_on(monkeypatch):
    """The names of the lenses in each job that is run."""
    names = {"survey": [], "models_at": []}
    for key, own in names.items():

        def counted(lens, *rest, job=getattr(tasks, key), own=own):  # noqa: B008
            own.append(lens.name)
            return job(lens, *rest)

        monkeypatch.setattr(tasks, key, counted)
    return names


def assert_same(first, second):
    assert sorted(first.members) == sorted(second.members)
    for ours, theirs in [(first, second), *((first[name], second[name]) for name in first.names)]:
        np.testing.assert_equal(dict(ours.posterior), dict(theirs.posterior))


def test_neither_processes_nor_the_order_change_the_result(mocks, plain):
    other = freeform.joint(mocks[11::-1], **QUICK | {"threads": 2})
    assert other.names == plain.names[::-1]
    assert_same(plain, other)


def test_a_second_run_does_no_work_even_without_a_seed(mocks, tmp_path, worked_on):
    first = freeform.joint(mocks[:3], rp=4, cache=tmp_path)
    done = sum(map(len, worked_on.values()))
    assert_same(first, freeform.joint(mocks[:3], rp=4, cache=tmp_path))
    assert_same(first, freeform.joint(first, cache=tmp_path))
    assert sum(map(len, worked_on.values())) == done >= 6


@pytest.mark.parametrize("change", ["delay", "setting", "seed", "code", "damage"])
def test_saved_work_is_never_stale(change, mocks, tmp_path, monkeypatch, worked_on):
    lenses, settings = mocks[:3], dict(QUICK)
    freeform.joint(lenses, cache=tmp_path, **settings)
    if change == "delay":
        longer = [dataclasses.replace(d, days=1.2 * d.days) for d in lenses[0].delays]
        lenses[0] = dataclasses.replace(lenses[0], delays=longer)
    elif change == "code":
        monkeypatch.setattr("freeform.formats.saved_work.fingerprint", lambda: "other")
    elif change == "damage":
        for path in tmp_path.iterdir():
            content = bytearray(path.read_bytes())
            content[len(content) // 2] ^= 1
            path.write_bytes(content)
    else:
        settings |= {"slope": 1.1} if change == "setting" else {"seed": 2}
    worked_on["survey"].clear()
    again = freeform.joint(lenses, cache=tmp_path, **settings)
    assert len(set(worked_on["survey"])) >= (1 if change == "delay" else 3)
    assert_same(again, freeform.joint(lenses, **settings))


def test_one_more_lens_costs_one_lens(mocks, tmp_path, worked_on):
    freeform.joint(mocks[:20], cache=tmp_path, **QUICK)
    for names in worked_on.values():
        names.clear()
    more = freeform.joint(mocks, cache=tmp_path, **QUICK)
    assert worked_on["models_at"] == [mocks[20].name]
    assert len(set(worked_on["survey"])) <= 2
    assert more.reweighted_from == 20
    assert all(np.array_equal(more[name].H0, more.H0) for name in more.names)
    anew = freeform.joint(mocks, **QUICK).summary()
    assert more.summary()["lenses"] == anew["lenses"]
    for key in ("H0", "H0_statistical"):
        assert more.summary()[key] == pytest.approx(anew[key], rel=0.004)


def test_a_killed_run_resumes(plain, tmp_path, worked_on):
    freeform.make_mocks(12, seed=4, images="doubles", output=tmp_path / "mocks")
    command = ["-m", "freeform_cli", "joint", "mocks", "--rp", "4", "--seed", "1", "--threads", "1"]
    with subprocess.Popen([sys.executable, *command], cwd=tmp_path) as process:
        while process.poll() is None and len(list(tmp_path.glob("*/models-*"))) < 3:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "joint.nc").exists()
    resumed = freeform.joint(tmp_path / "mocks", cache=tmp_path / "freeform-cache", **QUICK)
    assert not worked_on["survey"]
    assert 0 < len(worked_on["models_at"]) <= 9
    assert_same(plain, resumed)


def test_a_cluster_gives_the_same_result_though_a_worker_is_killed(mocks, plain, tmp_path):
    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "processes": True,
        "dashboard_address": None,
    }
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        first = set(client.run(os.getpid).values())
        assert len(first - {os.getpid()}) == 2
        assert_same(plain, freeform.joint(mocks[:12], scheduler=client, **QUICK))

        def kill_half_way():
            while len(list(tmp_path.glob("survey-*"))) < 4:
                time.sleep(0.005)
            os.kill(min(first), signal.SIGKILL)

        threading.Thread(target=kill_half_way, daemon=True).start()
        address = cluster.scheduler_address
        assert_same(plain, freeform.joint(mocks[:12], scheduler=address, cache=tmp_path, **QUICK))
        assert min(first) not in client.run(os.getpid).values()


def test_a_scheduler_that_is_no_address_is_refused(mocks):
    with pytest.raises(freeform.InputError, match="scheduler: no Dask scheduler answers at odd://"):
        freeform.joint(mocks[:2], scheduler="odd://x")
