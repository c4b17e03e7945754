"""The scores in plain language."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

Grade = Literal["good", "fair", "poor", "unknown"]

COPIED_LIMIT, STRAY_COPIES, IMPOSSIBLE_LIMIT = 0.03, 2, 0.03
_EXPOSED = {"exposed_rows": "row(s)", "exposed_owners": "owner(s)", "exposed_stretches": "stretch(es) of time"}


@dataclass(frozen=True)
class Verdict:
    topic: str
    grade: Grade
    headline: str
    explanation: str
    scores: tuple[str, ...]


def verdicts(scores: Mapping[str, float], rows: int, series: bool) -> list[Verdict]:
    """`rows` is the number of real ones. The fewer there are, the more a score varies by chance."""
    noise = rows**-0.5
    fidelity = _series_fidelity(scores, noise) if series else _table_fidelity(scores, noise)
    return [_with_logic(fidelity, scores, noise), _usefulness(scores), _privacy(scores, noise)]


def _fidelity(grade: Grade, explanation: str, scores: tuple[str, ...]) -> Verdict:
    headline = {
        "good": "Close to the real data",
        "fair": "Similar, with visible differences",
        "poor": "Poor: unlike the real data",
    }
    return Verdict(
        "Fidelity", grade, headline[grade], explanation, (*scores, "impossible", "shape_error", "pair_error")
    )


def _with_logic(fidelity: Verdict, scores: Mapping[str, float], noise: float) -> Verdict:
    """With no holdout, the real rows' own share is unknown, and larger the fewer they are."""
    beyond_real = scores.get("impossible", 0) - scores.get("impossible_real", noise)
    if fidelity.grade == "good" and beyond_real > IMPOSSIBLE_LIMIT:
        return replace(fidelity, grade="fair", headline="Similar, but some rows are impossible")
    return fidelity


def _table_fidelity(scores: Mapping[str, float], noise: float) -> Verdict:
    detection = scores["detection"]
    grade: Grade = "good" if detection >= 0.8 - 2 * noise else "fair" if detection >= 0.5 else "poor"
    if grade != "poor" and scores.get("pair_error", 0) > 8 + 200 * noise:
        grade = "poor"
    explanation = (
        f"Shown a real row and a synthetic one, a trained classifier picks out the real one {1 - detection / 2:.0%} "
        "of the time. Guessing gets 50%."
    )
    return _fidelity(grade, explanation, ("detection", "coverage"))


def _series_fidelity(scores: Mapping[str, float], noise: float) -> Verdict:
    errors = {
        "the channels' levels": "shape_error",
        "the sizes of steps": "step_error",
        "memory from step to step": "autocorrelation_error",
        "how channels move together": "cross_correlation_error",
    }
    worst = max(errors, key=lambda what: scores.get(errors[what], 0))
    error = scores[errors[worst]]
    grade: Grade = "good" if error < 5 + 150 * noise else "fair" if error < 12 + 150 * noise else "poor"
    shown = ("step_error", "autocorrelation_error", "cross_correlation_error", "length_error", "texture")
    return _fidelity(grade, f"The largest difference, {error:.1f}%, is in {worst}.", shown)


def _usefulness(scores: Mapping[str, float]) -> Verdict:
    name = next((name for name in ("auroc", "r2") if name in scores and f"{name}_real" in scores), None)
    if name is None:
        explanation = (
            "This needs held-out real rows to test on (fit --holdout-out), and a column that can be predicted."
        )
        return Verdict("Usefulness", "unknown", "Not measured", explanation, ())
    chance = 0.5 if name == "auroc" else 0
    skill, shown = scores[f"{name}_real"] - chance, ("auroc", "f1", "r2")
    if skill < 0.05:
        explanation = "Even the real rows hardly predict the target column. Choose another with --target."
        return Verdict("Usefulness", "unknown", "Not measured", explanation, shown)
    kept = max(0, (scores[name] - chance) / skill)
    grade: Grade = "good" if kept >= 0.9 else "fair" if kept >= 0.7 else "poor"
    headline = {
        "good": "Nearly as useful as the real data",
        "fair": "Useful, at some cost",
        "poor": "Poor: much is lost",
    }
    explanation = (
        f"A predictor trained on the synthetic rows has {kept:.0%} of the skill of one trained on the real rows."
    )
    return Verdict("Usefulness", grade, headline[grade], explanation, shown)


def _copied_limit(by_chance: float, noise: float) -> float:
    """`copied` is a difference of two shares, so it varies most where many real rows meet by chance."""
    standard_error = 2 * noise * (by_chance * (1 - by_chance)) ** 0.5
    return max(COPIED_LIMIT, min(0.08, noise), 3 * standard_error)


def _privacy(scores: Mapping[str, float], noise: float) -> Verdict:
    shown = (*_EXPOSED, "repeated_identifiers", "copied", "memorised", "membership", "novelty", "exact_copies")
    if scores.get("repeated_identifiers", 0) > 0:
        share = scores["repeated_identifiers"]
        explanation = f"{'Some' if share < 0.01 else f'{share:.0%}'} of one identifier column's cells are real ones."
        return Verdict("Privacy", "poor", "Copying: real identifiers appear", f"{explanation} Don't share it.", shown)
    exposed, what = max((int(scores.get(name, 0)), what) for name, what in _EXPOSED.items())
    found = f"{exposed:,} real {what} can be found in the synthetic data, which chance would seldom bring about."
    if exposed > STRAY_COPIES:
        return Verdict("Privacy", "poor", "Copying found", f"About {found} Don't share it.", shown)
    if "copied" not in scores and not exposed:
        return Verdict(
            "Privacy", "unknown", "Not measured", "There are too few windows to look for copies among.", shown
        )
    if scores.get("copied", 0) > _copied_limit(scores.get("exact_copies_real", 0), noise):
        explanation = (
            f"About {scores['copied']:.0%} of the synthetic data is a copy or a near copy of real data. Don't share it."
        )
        return Verdict("Privacy", "poor", "Copying found", explanation, shown)
    if exposed:
        explanation = f"{found} If it was chance, another sample won't show it."
        return Verdict("Privacy", "fair", "Real data appears, perhaps by coincidence", explanation, shown)
    members_show = scores.get("membership", 0.5) > 0.55 + 4 * noise
    if members_show or scores.get("memorised", 0) > 0.2 + 15 * noise or scores.get("novelty", 1) < 0.7:
        explanation = "No outright copies, but it lies nearer to the training data than other real data does."
        return Verdict("Privacy", "fair", "Close to the training data", explanation, shown)
    basis = (
        ""
        if "memorised" in scores or "novelty" in scores
        else (
            " With no holdout, it rests on the real rows' distances to each other, and subtler "
            "memorisation was not measured."
        )
    )
    return Verdict(
        "Privacy", "good", "No copies found", f"This is evidence, and not a guarantee of anonymity.{basis}", shown
    )
