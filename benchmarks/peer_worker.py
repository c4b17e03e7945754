"""Fits one peer and samples from it, in the peers' own environment. peers.py runs this.

python peer_worker.py TOOL TRAIN.csv OUT.csv COUNT SECONDS
"""

import json
import sys
import time
import warnings

import pandas as pd

KEY = "sequence"


def mostlyai(frame, seconds):
    from mostlyai.engine import TabularARGN

    key = KEY if KEY in frame else None
    model = TabularARGN(max_training_time=seconds / 60, tgt_context_key=key, random_state=0)
    return lambda: model.fit(frame), model.sample


def metadata_of(frame):
    from sdv.metadata import Metadata

    kinds = {name: "numerical" if cells.dtype.kind in "iuf" else "categorical" for name, cells in frame.items()}
    table = {"columns": {name: {"sdtype": "id" if name == KEY else kind} for name, kind in kinds.items()}}
    return Metadata.load_from_dict({"tables": {"table": table | ({"sequence_key": KEY} if KEY in frame else {})}})


def sdv(synthesizer, frame):
    model = synthesizer(metadata_of(frame))
    return lambda: model.fit({"table": frame}), lambda count: model.sample(count)["table"]


def copula(frame, seconds):
    from sdv.single_table import GaussianCopulaSynthesizer

    return sdv(GaussianCopulaSynthesizer, frame)


def stop_training_after(seconds, module):
    """SDV has no time limit. Its epochs come from a progress bar, so one that ends early serves as one."""

    class Timed(module.tqdm):
        def __iter__(self):
            began = time.perf_counter()
            for epoch in super().__iter__():
                yield epoch
                if time.perf_counter() - began > seconds:
                    return

    module.tqdm = Timed


def ctgan(frame, seconds):
    from ctgan.synthesizers import ctgan
    from sdv.single_table import CTGANSynthesizer

    stop_training_after(seconds, ctgan)
    return sdv(CTGANSynthesizer, frame)


def par(frame, seconds):
    from deepecho.models import par
    from sdv.sequential import PARSynthesizer

    stop_training_after(seconds, par)
    model = PARSynthesizer(metadata_of(frame))
    return lambda: model.fit({"table": frame}), lambda count: model.sample_sequences(count)["table"]


def main():
    tool, source, target, count, seconds = sys.argv[1:]
    warnings.simplefilter("ignore")
    fit, sample = {peer.__name__: peer for peer in (mostlyai, copula, ctgan, par)}[tool](
        pd.read_csv(source), float(seconds)
    )
    began = time.perf_counter()
    fit()
    fitted = time.perf_counter()
    sample(10)
    warm = time.perf_counter()
    rows = sample(int(count))
    print(json.dumps({"fit seconds": fitted - began, "rows per second": len(rows) / (time.perf_counter() - warm)}))
    rows.to_csv(target, index=False)


if __name__ == "__main__":
    main()
