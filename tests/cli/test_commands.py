import errno
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sgm_jax.cli.app import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    rng = np.random.default_rng(0)
    pets = rng.choice(["cat", "dog"], 400)
    frame = pd.DataFrame(
        {"id": range(400), "pet [red]\x1b": pets, "walks": np.where(pets == "dog", rng.integers(1, 4, 400), -1)}
    )
    frame.to_csv(folder / "pets.csv", sep=";", index=False)
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(line):
        status, printed = main(line.split()), capsys.readouterr()
        return status, printed.out + printed.err

    return run


def test_help_and_usage_errors_do_not_load_jax():
    code = "import sys, atexit; atexit.register(lambda: print('jax' in sys.modules))"
    code += "; from sgm_jax.cli.app import main; main()"
    for arguments, status in [(["fit", "--help"], 0), (["fit"], 2)]:
        result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
        assert result.returncode == status and result.stdout.endswith("False\n")


def test_inspect_shows_names_as_text(run):
    status, printed = run("inspect pets.csv --missing walks=-1")
    assert status == 0 and "pet [red]\\x1b" in printed and "replaced with surrogates" in printed


def test_from_a_file_to_a_report_with_an_interruption(run, folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    fit = "fit pets.csv --out model --missing=-1 --holdout-out held.csv --steps 200"
    with monkeypatch.context() as patch:
        patch.setattr("sgm_jax.storage.models.StoredModel.save", interrupt)
        assert run(fit)[0] == 130 and not (folder / "model").exists()
    status, printed = run(f"{fit} --seed 1")
    assert status == 2 and "other data or settings" in printed
    status, printed = run(fit)
    assert status == 0 and "loss" not in printed and not (folder / "model.unfinished").exists()

    assert run("sample model --n 300 --out new.xlsx --given walks=2 --seed 0")[0] == 0
    assert (pd.read_excel(folder / "new.xlsx", engine="calamine").iloc[:, 1] == "dog").mean() > 0.95
    assert (
        run("impute model pets.csv --out filled.csv")[0] == 0 and pd.read_csv(folder / "filled.csv")["walks"].min() == 1
    )
    assert run("log-prob model held.csv --out scored.csv")[0] == 0
    assert pd.read_csv(folder / "scored.csv")["log_prob"].between(-2.6, -0.3).all()
    assert run("sample model --n 400 --out new.csv")[0] == 0
    status, printed = run("report pets.csv new.csv --holdout held.csv --missing=-1 --out report.html")
    assert status == 0 and "Fidelity: Close" in printed and "No copies" in printed

    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = (folder / "new.csv").read_bytes()
    monkeypatch.setattr(pd.DataFrame, "to_csv", full_disk)
    status, printed = run("sample model --n 5 --out new.csv --overwrite")
    assert status == 2 and printed.endswith("error: No space left on device\n")
    assert (folder / "new.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nowhere.csv --out m", "no file nowhere.csv"),
        ("fit pets.csv --out pets.csv --overwrite", "would overwrite"),
        ("fit pets.csv --out . --overwrite", "would overwrite"),
        ("fit pets.csv --out m --holdout-out pets.csv --overwrite", "would overwrite"),
        ("fit pets.csv --out m --holdout-out held.doc", "should end in"),
        ("fit pets.csv --out m --kind walks=colour", "'colour' is not a kind"),
        ("fit pets.csv --out m --steps 0", "steps must be"),
        ("sample nowhere --n 5 --out a.csv", "not a saved model"),
        ("sample nowhere --n 5 --out pets.csv", "pass --overwrite"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, line, message):
    status, printed = run(line)
    assert status == 2 and message in printed and printed.count("\n") == 1
