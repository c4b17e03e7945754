"""Format 1's description of a model as format 2's records."""

from typing import Any

import numpy as np

Record = dict[str, Any]

_DAY, _WEEK, _YEAR = 86_400.0, 7 * 86_400.0, 365.2425 * 86_400.0
_NOISE_FREQUENCIES, _BETA_RANGE = [0.1, 3.0, 8], [0.1, 20.0]
_ROW_OPTIMISER = {
    "method": "soap",
    "rate": 4e-3,
    "warmup": 100,
    "anneal": True,
    "weight_decay": 0.1,
    "clip": 1.0,
    "ema": 0.998,
}
_ROW_TRAINING = {"batch": None, "optimiser": _ROW_OPTIMISER, "passes": 250, "work": 1.5e13, "cooldown": 0.2}
_ROW_NETWORK = {
    "width": None,
    "blocks": None,
    "token_width": None,
    "token_blocks": 0,
    "observed_share": 0.25,
    "token_dropout": None,
}
_SERIES_TRAINING = _ROW_TRAINING | {
    "optimiser": _ROW_OPTIMISER | {"rate": 3e-3, "weight_decay": 0.3},
    "work": 5e12,
    "context_noise": 0.8,
    "lookahead_share": 0.35,
}
_SERIES_NETWORK = {"width": None, "blocks": 2, "token_blocks": 0, "state_width": 64, "reader_width": 12}
_FIRST_ROW_SAMPLER = {
    "method": "angular",
    "steps": 24,
    "predictor": "reverse_diffusion",
    "snr": 0.16,
    "tolerance": 1e-5,
}
_FIRST_ROW = {
    "network": _ROW_NETWORK,
    "optimiser": _ROW_OPTIMISER,
    "passes": 150,
    "work": 4e12,
    "sampler": _FIRST_ROW_SAMPLER,
}
_ADDED_TO_TYPES: dict[str, Record] = {
    "number": {"stopwatch": None},
    "datetime": {"numbers": None, "first_year": 1969, "padded": True},
    "category": {"pooled": False, "edges": None},
    "identifier": {"personal": False, "writer": None, "step": 1.0},
}


def migrate_record(kind: str, model: Record) -> Record:
    config = model["config"]
    if kind == "fast table":
        config = config | {"train": config["train"] | _ROW_TRAINING, "network": _ROW_NETWORK}
        config["chain"] = {"width": 0, "optimiser": _ROW_OPTIMISER, "passes": 1}
        penalties = "pair_lasso", "pair_ridge", "hidden_ridge", "embedding_ridge"
        config["priors"] = dict.fromkeys(penalties, 0.0) | {"halving_effect": 1.0}
        return {
            "codec": _codec(model["codec"], {}),
            "config": config,
            "architecture": _architecture(model["architecture"]),
        }
    if kind == "stasy":
        return {"codec": _codec(model["codec"], {}), "config": config | {"sigma_min": 0.01, "beta_range": _BETA_RANGE}}
    series = _series(model["schema"])
    if kind == "tsgm":
        network = config["network"] | {"noise_frequencies": _NOISE_FREQUENCIES}
        config = config | {"network": network, "beta_range": _BETA_RANGE, "sigma_range": [0.01, 50.0]}
        return {"series": series, "config": config, "scalings": model["scalings"], "lengths": model["lengths"]}
    engine = model["engine"]
    config = config | {"train": config["train"] | _SERIES_TRAINING, "network": _SERIES_NETWORK, "first_row": _FIRST_ROW}
    first_row = {
        "encoding": {"fields": [_field(field) for field in engine["opening"]], "exclusions": []},
        "architecture": _architecture(engine["opening_architecture"]),
    }
    return {"series": series, "config": config, "first_row": first_row, "recursion": _recursion(engine, series)}


def _renamed(record: Record, **new_names: str) -> Record:
    return {new_names.get(key, key): value for key, value in record.items()}


def _type(form: Record) -> Record:
    return _renamed(form, cells="written_as") | _ADDED_TO_TYPES[form["kind"]]


def _field(field: Record) -> Record:
    renamed = _renamed(field, twins="references", shares="frequencies", ranks="token_z")
    return renamed | {"references": len(field["twins"])}


def _formula(formula: Record) -> Record:
    plain = {"scale": 1.0, "constant": 0.0, "whole_days": False, "step": 0.0, "floor": False}
    operation = "product" if formula["product"] else "sum"
    return {"terms": formula["terms"], "operation": operation, "exact": formula["exact"], **plain}


def _column(column: Record, role: str = "varying") -> Record:
    twins = [index for field in column["fields"] for index in field["twins"]]
    return _renamed(column, form="type") | {
        "formula": _formula(column["formula"]),
        "references": [_formula({"terms": [[index, 1.0]], "product": False, "exact": False}) for index in twins],
        "type": _type(column["form"]),
        "role": role,
        "lookup": column["lookup"] and column["lookup"] | {"pool": None},
        "fields": [_field(field) for field in column["fields"]],
        "link": None,
    }


def _codec(codec: Record, roles: dict[int, str]) -> Record:
    columns = [_column(column, roles.get(index, "varying")) for index, column in enumerate(codec["columns"])]
    rules = [rule | {"left": _formula(rule["left"]), "right": _formula(rule["right"])} for rule in codec["rules"]]
    added_since = "pool_bounds", "exclusions", "ranges", "regions", "implications"
    return {"columns": columns, "rules": rules} | {name: [] for name in added_since}


def _series(schema: Record) -> Record:
    clock = schema["timeline"]["clock"]
    columns = [_column(column, "time") for column in clock["columns"]]
    axis = _renamed(clock, form="type") | {"type": _type(clock["form"]), "columns": columns}
    return {
        "codec": _codec(schema["codec"], {0: "time"} | dict.fromkeys(schema["static"], "static")),
        "timeline": _renamed(schema["timeline"], clock="axis") | {"axis": axis},
        "entity": schema["entity"] and _column(schema["entity"], "entity"),
        "names": schema["names"],
        "window": schema["window"],
    }


def _architecture(architecture: Record) -> Record:
    return {
        **architecture["numbers"],
        **_renamed(architecture["tokens"], width="token_width", blocks="token_blocks"),
        "observed_share": architecture["revealing"],
        "token_dropout": architecture["token_dropout"],
        "octaves": 4,
        "noise_features": 32,
        "noise_frequencies": _NOISE_FREQUENCIES,
        "sigma_range": [0.004, 80.0],
        "chain_width": 0,
        "chain_is_linear": False,
    }


def _recursion(engine: Record, series: Record) -> Record:
    timeline, architecture = series["timeline"], _architecture(engine["architecture"])
    fields = [
        field for column in series["codec"]["columns"] if column["role"] == "varying" for field in column["fields"]
    ]
    channels = [
        _renamed(channel, gappy="may_be_missing", step_size="typical_step")
        | {"level": _field(channel["level"]), "step": _field(channel["step"]), "lattice": []}
        for channel in engine["channels"]
    ]
    for channel, field in zip(channels, fields, strict=False):
        channel["lattice"] = _lattice(field)
    sizes = {
        "projection_width": architecture["width"] * 3 // 4,
        "state_width": 64,
        "reader_width": 12,
        "most_reader_outputs": 24,
    }
    return {
        "channels": {"channels": channels},
        "features": _features(engine, series),
        "architecture": architecture,
        "sizes": sizes,
        "gap": None if timeline["regular"] else {"channel": len(fields), "phase_rates": _phase_rates(timeline)},
    }


def _features(engine: Record, series: Record) -> Record:
    seasons = [
        {"period": period, "count": count, "fading": 0.6, "enough": 0.7, "usual_carry": 0.85}
        for period, count in zip(engine["periods"], (7, 3), strict=False)
    ]
    by_channel = "level step step_size to_mean to_oldest nearness is_observed pace upcoming_level"
    whole_row = "contrasts missing at_spike unknown_steps age upcoming_at_spike"
    steps = "experience maturity fast_mean slow_mean fast_size mean_size share_still is_still"
    steps += " last_move repeats just_changed"
    for place in range(len(seasons)):
        by_channel += "".join(f" season_{place}_{name}" for name in ("step", "offset", "forecast", "scatter", "pace"))
        whole_row += f" season_{place}_weight"
    return {
        "alone": f"{by_channel} {steps} {'seasonal_weight' if seasons else ''}".split(),
        "together": f"{by_channel} {whole_row} calendar static progress".split(),
        "memory": {"reach": min(series["window"] - 1, 48), "fast_decay": 0.6, "slow_decay": 0.88, "most_repeats": 12},
        "calendar": {"cycles": _cycles(series["timeline"]), "daily_harmonics": 6, "yearly_harmonics": 2},
        "seasons": seasons,
        "contrasts": engine["contrasts"],
    }


def _lattice(field: Record) -> list[float]:
    if not field["marginal"]:
        return []
    quantiles, frequencies = np.array(field["marginal"]["quantiles"]), field["frequencies"]
    flat = np.diff(quantiles) == 0
    elsewhere = frequencies[0] * np.diff(field["marginal"]["probabilities"])[~flat].sum()
    values = np.union1d(quantiles[1:][flat], field["levels"])
    keeps_to_them = elsewhere / sum(frequencies[: 1 + len(field["levels"])]) < 0.2 and len(values) > 1
    return values.tolist() if keeps_to_them else []


def _seconds_per_unit(timeline: Record) -> float:
    time_type = timeline["axis"]["type"]
    if time_type["kind"] != "datetime":
        return 0.0
    return _YEAR / 12 if time_type["day_of_month"] else 1.0


def _cycles(timeline: Record) -> list[str]:
    span = (timeline["span"]["high"] - timeline["span"]["low"]) * _seconds_per_unit(timeline)
    gap = timeline["usual_gap"] * timeline["grid"]["step"] * _seconds_per_unit(timeline)
    shown = {
        "day": gap < _DAY < span / 2,
        "week": gap < _WEEK < span / 3,
        "year": gap < _YEAR / 2 and span > _YEAR,
        "trend": timeline["axis"]["columns"],
    }
    return [cycle for cycle in shown if shown[cycle]]


def _phase_rates(timeline: Record) -> list[float]:
    rates = [_seconds_per_unit(timeline) / period for period in (_DAY, _WEEK, _YEAR)]
    rates.append(1 / (timeline["span"]["high"] - timeline["span"]["low"] or 1))
    return [timeline["grid"]["step"] * rate for rate in rates]
