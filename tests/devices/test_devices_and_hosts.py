"""One device, two devices and two hosts run the same commands, each in processes of their own."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.cli.app import main

FIT = "fit {0}/data.csv --out {0}/{1} --steps 30"
SAMPLE = "sample {0}/{1} --n 600 --seed 0 --out {0}/{1}.csv"
SCRIPT = """
import sys, jax
from sgm_jax.cli.app import main
assert main(sys.argv[1].split()) == 0 and jax.device_count() == 2 and main(sys.argv[2].split()) == 0
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("devices"), np.random.default_rng(0)
    x = rng.normal(size=1600)
    pd.DataFrame({"x": x, "y": x + rng.normal(size=1600)}).to_csv(folder / "data.csv", index=False)
    assert main(FIT.format(folder, "one").split()) == main(SAMPLE.format(folder, "one").split()) == 0
    return folder


def launch(folder, name, devices, options=""):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-c", SCRIPT, FIT.format(folder, name) + options, SAMPLE.format(folder, name)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(processes):
    try:
        printed = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes)
    return printed


def assert_like_one_device(folder, name):
    one, two = (sgm_jax.load(folder / own) for own in ("one", name))
    expected, there = (pd.read_csv(folder / f"{own}.csv") for own in ("one", name))
    assert jax.tree.structure(one.weights) == jax.tree.structure(two.weights)
    np.testing.assert_allclose(two.sample(600, seed=0), there, atol=1e-3)
    assert (there - expected).abs().mean().max() < 0.01 and expected.corr().iloc[0, 1] > 0.3


def test_two_devices(folder):
    finish([launch(folder, "devices", 2)])
    assert_like_one_device(folder, "devices")


def test_two_hosts_of_which_the_first_writes(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        options = f" --coordinator 127.0.0.1:{probe.getsockname()[1]} --hosts 2 --host-index "
    first, second = finish([launch(folder, "hosts", 1, options + str(index)) for index in range(2)])
    assert "Wrote 600 rows" in first and "Wrote" not in second and not (folder / "hosts.unfinished").exists()
    assert_like_one_device(folder, "hosts")
