import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sgm_jax import InputError
from sgm_jax.experiments.datasets import DATASETS, Dataset, load_dataset, load_split


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points the Air data set at a local server's file."""
    monkeypatch.delenv("SGM_JAX_DATA", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    with zipfile.ZipFile(tmp_path / "air.zip", "w") as archive:
        archive.writestr("air.csv", "time,a,b\n0,1,2\n1,3,4\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield lambda file, shape=(2, 2): monkeypatch.setitem(
        DATASETS, "air", Dataset("air.csv", f"http://127.0.0.1:{server.server_port}/{file}", shape, 1)
    )
    server.shutdown()
    server.server_close()


def test_a_download_is_cached(publish):
    publish("air.zip")
    assert load_dataset("air").to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    publish("gone.zip")
    assert load_dataset("air").shape == (2, 2)


@pytest.mark.parametrize(("file", "shape"), [("gone.zip", (2, 2)), ("air.zip", (3, 2))])
def test_a_failed_download_says_which_file_to_put_where(publish, tmp_path, file, shape):
    publish(file, shape)
    with pytest.raises(InputError, match=r"Put air.csv in .*cache.*SGM_JAX_DATA"):
        load_dataset("air")
    assert list((tmp_path / "cache/data").iterdir()) == []


def test_a_local_copy_comes_before_a_download(publish, tmp_path, monkeypatch):
    publish("gone.zip")
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/air.csv").write_text("time,a,b\n0,5,6\n1,7,8\n")
    assert load_dataset("air", str(tmp_path / "deep/air.csv"))["a"][0] == 5
    monkeypatch.setenv("SGM_JAX_DATA", str(tmp_path))
    assert load_dataset("air")["a"][0] == 5


def test_the_published_files_have_their_shapes(real_data):
    assert all(load_dataset(name).shape == dataset.shape for name, dataset in DATASETS.items())
    training, held_out = load_split("adult")
    assert set(training["income"]) == set(held_out["income"])
