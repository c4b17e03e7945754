import json
import runpy
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize(
    ("study", "score"), [("tsgm", "predictive"), ("sampling_steps", "step_error"), ("stasy", "auroc")]
)
def test_the_quick_form_writes_its_results_and_resumes(study, score, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr(sys, "argv", [f"{study}.py", "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(BENCHMARKS / f"{study}.py"), run_name="__main__")
    first = capsys.readouterr()
    assert json.loads((tmp_path / "quick/results.json").read_text())[0][score] > 0
    assert (tmp_path / "quick/plot.png").exists() and first.out == (tmp_path / "quick/table.txt").read_text()
    runpy.run_path(str(BENCHMARKS / f"{study}.py"), run_name="__main__")
    assert "measuring" in first.err and capsys.readouterr() == (first.out, "")
