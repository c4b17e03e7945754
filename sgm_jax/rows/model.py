"""The row model that the fast recipes share:  p(row | context) = p(tokens | context) p(numbers | tokens, context).

Tokens come from masked diffusion, and the numbers' normal scores from Gaussian diffusion. Both networks can be
told some of the row's numbers, so that any cells may be fixed with no guidance at sampling time.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from scipy.special import entr

from sgm_jax.diffusion import (
    VE,
    Objective,
    Sampler,
    ScoreFn,
    angular_path,
    angular_times,
    batch_loss,
    denoise,
    log_ratio_to_normal,
    score_from_velocity,
)
from sgm_jax.networks.row import RowDenoiser, TokenPredictor
from sgm_jax.rows.distillation import FINE_STEPS, MOST_NUMBERS, fit_leaps, take_leaps
from sgm_jax.rows.encoding import Layout, Rows
from sgm_jax.rows.tokens import hide_tokens, sample_tokens, surprises, tokens_log_prob
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.training import Params

Part = Literal["tokens", "numbers"]
SDE = VE(sigma_min=0.004, sigma_max=80.0)
OBJECTIVE = Objective("velocity", log_sigma=(-1.2, 1.8))
DISTILLED_ROWS = 6144
MOST_EXACT_DIRECTIONS = 16


@dataclass(frozen=True)
class Size:
    width: int
    blocks: int


@dataclass(frozen=True)
class Architecture:
    tokens: Size
    numbers: Size
    revealing: float = 0.0
    """The share of training rows in which some numbers are told. With 0, none can be given later."""
    token_dropout: float = 0.0
    """How often the denoiser trains without a token, per nat that it tells. Together they can single a row out."""


class Guide(NamedTuple):
    """A simpler model's say on each row. The networks learn only the departures from it."""

    centre: Any = 0.0
    """Of each number's normal score."""
    log_scale: Any = 0.0
    leanings: Any = 0.0
    """Added to the tokens' logits."""

    def departures(self, scores: Array) -> Array:
        return (scores - self.centre) * jnp.exp(-self.log_scale)

    def scores(self, departures: Array) -> Array:
        return self.centre + jnp.exp(self.log_scale) * departures

    def surprises(self, scores: Array) -> Array:
        """Minus the log-density, but for a constant, if the departures were standard normal."""
        return jnp.square(self.departures(jnp.nan_to_num(scores))) / 2 + self.log_scale


class _Condition(NamedTuple):
    active: Any
    """The numbers that are being drawn."""
    evidence: Any
    guide: Guide


@dataclass(frozen=True)
class RowModel:
    layout: Layout
    architecture: Architecture

    @property
    def parts(self) -> tuple[Part, ...]:
        present: dict[Part, bool] = {"tokens": bool(self.layout.choices), "numbers": bool(self.layout.marginals)}
        return tuple(part for part in present if present[part])

    @property
    def shares(self) -> dict[Part, float]:
        """Of the effort. A number is harder to learn than a token."""
        sizes = {"tokens": len(self.layout.choices), "numbers": 2 * len(self.layout.marginals)}
        return {part: sizes[part] / sum(sizes.values()) for part in self.parts}

    @property
    def predictor(self) -> TokenPredictor:
        return TokenPredictor(self.layout.vocabulary, self.architecture.tokens.width, self.architecture.tokens.blocks)

    @property
    def denoiser(self) -> RowDenoiser:
        return RowDenoiser(self.layout.vocabulary, self.architecture.numbers.width, self.architecture.numbers.blocks)

    def init(self, part: Part, key: Array, context_size: int = 0) -> Params:
        tokens, numbers = self.layout.blank(1)
        context = self._told(jnp.zeros((1, context_size)), numbers)
        return (
            self.predictor.init(key, tokens, context)
            if part == "tokens"
            else self.denoiser.init(key, tokens, context, numbers)
        )

    def loss(
        self, part: Part, params: Params, key: Array, rows: Rows, context: Array, training: bool, guide: Guide = Guide()
    ) -> Float[Array, " batch"]:
        key, hide_key, reveal_key = jax.random.split(key, 3)
        if part == "tokens":
            told = _random_subsets(reveal_key, rows.numbers.shape, 2 * self.architecture.revealing, 3.0)
            seen = hide_tokens(hide_key, rows.tokens)
            # Only under a visible token. Else a number not told would hint that the cell holds none.
            context = self._told(
                context, jnp.where(told & (self.layout.number_tokens(seen) == 0), rows.numbers, jnp.nan)
            )
            logits = self.predictor.apply(params, seen, context) + guide.leanings
            return surprises(self.layout.vocabulary, logits, rows.tokens, seen).sum(1) / jnp.sum(seen < 0, 1)
        told = _random_subsets(reveal_key, rows.numbers.shape, self.architecture.revealing, 1.0) & training
        dropped = _random_subsets(hide_key, rows.tokens.shape, 1.0, 2 * self._dropout_rates) & training
        context = self._told(context, jnp.where(told, rows.numbers, jnp.nan))
        active = self.holds_number(rows) & ~told
        condition = self._condition(params, jnp.where(dropped, -1, rows.tokens), context, active, guide)
        departures = jnp.nan_to_num(condition.guide.departures(rows.numbers))
        losses = batch_loss(key, SDE, partial(self._score, params), departures, condition, OBJECTIVE)
        return jnp.mean(active * losses, 1)

    def sample(
        self,
        weights: dict[str, Params],
        sampler: Sampler,
        key: Array,
        context: Array,
        given: Rows | None = None,
        barred: Array | None = None,
        guide: Guide = Guide(),
    ) -> Rows:
        """Completes the given rows, with none of the barred tokens."""
        token_key, noise_key, number_key = jax.random.split(key, 3)
        tokens, numbers = jax.tree.map(jnp.asarray, given or self.layout.blank(len(context)))
        context = self._told(context, numbers)
        if "tokens" in self.parts:
            tokens = sample_tokens(
                self.predictor, weights["tokens"], token_key, given and tokens, context, barred, guide.leanings
            )
        if "numbers" in self.parts:
            active = (self.layout.number_tokens(tokens) == 0) & jnp.isnan(numbers)
            params = weights["numbers"]
            condition = self._condition(params, tokens, context, active, guide)
            noise = jax.random.normal(noise_key, numbers.shape)
            if "noise" in weights:
                noise = Guide(*weights["noise"][:, None]).scores(noise)
            if "leaps" in weights:
                drawn = take_leaps(SDE, partial(self._velocity, params, condition), weights["leaps"], noise, active)
            else:
                drawn = sampler.solve(number_key, SDE, self._score(params, condition), SDE.prior_std * noise)
            numbers = jnp.where(jnp.isnan(numbers), guide.scores(drawn), numbers)
        return Rows(tokens, numbers)

    def distilled(
        self, weights: dict[str, Params], key: Array, tokens: Any, context: Any, guide: Guide = Guide()
    ) -> dict[str, Params]:
        """With the leaps that suit rows like these, if there are numbers to draw and not too many."""
        if not 0 < len(self.layout.marginals) <= MOST_NUMBERS:
            return weights

        def solve(params: Params, key: Array, tokens: Array, context: Array, guide: Guide) -> tuple[_Condition, Array]:
            noise = jax.random.normal(key, (len(tokens), len(self.layout.marginals)))
            active = self.layout.number_tokens(tokens) == 0
            condition = self._condition(params, tokens, self._told(context, jnp.nan * noise), active, guide)
            score, times = self._score(params, condition), angular_times(SDE, FINE_STEPS)
            path = angular_path(SDE, score, SDE.prior_std * noise, times)
            return condition, jnp.concatenate([noise[None], path[:-1], denoise(SDE, score, path[-1], times[-1])[None]])

        condition, path = compiled(solve)(weights["numbers"], key, tokens, context, guide)
        network = partial(compiled(self._velocity), weights["numbers"], condition)
        maps = fit_leaps(
            SDE,
            lambda *point: jax.device_get(network(*point)),
            *jax.device_get((path, condition.active)),
        )
        return weights | {"leaps": replicated(agreed(maps))}

    def log_prob(
        self, weights: dict[str, Params], rows: Rows, context: Array, guide: Guide = Guide()
    ) -> Float[Array, " batch"]:
        """Of the tokens and the normal scores, less that of independent standard normal scores."""
        context, total = self._told(context, jnp.full_like(rows.numbers, jnp.nan)), jnp.zeros(len(context))
        if "tokens" in self.parts:
            total += tokens_log_prob(self.predictor, weights["tokens"], rows.tokens, context, guide.leanings)
        if "numbers" in self.parts:
            active, scores = self.holds_number(rows), jnp.nan_to_num(rows.numbers)
            condition = self._condition(weights["numbers"], rows.tokens, context, active, guide)
            total += jnp.sum(active * (scores**2 / 2 - guide.surprises(scores)), 1)
            velocity = partial(self._velocity, weights["numbers"], condition)
            key = jax.random.key(0) if len(self.layout.marginals) > MOST_EXACT_DIRECTIONS else None
            total += log_ratio_to_normal(
                lambda *point: velocity(*point)[0],
                active * guide.departures(scores),
                key=key,
                probes=MOST_EXACT_DIRECTIONS,
            )
        return total

    @property
    def _dropout_rates(self) -> np.ndarray:
        """In proportion to how much each token tells, so that a label is seldom hidden and a postcode often."""
        vocabulary = self.layout.vocabulary
        entropies = entr(np.array([vocabulary.shares])) @ vocabulary.membership
        return np.minimum(self.architecture.token_dropout * entropies, 0.45)

    def _told(self, context: Array, numbers: Array) -> Array:
        if not self.architecture.revealing:
            return context
        return jnp.concatenate([context, jnp.nan_to_num(numbers), ~jnp.isnan(numbers)], 1)

    def holds_number(self, rows: Rows) -> Array:
        return (self.layout.number_tokens(rows.tokens) == 0) & ~jnp.isnan(rows.numbers)

    def _condition(self, params: Params, tokens: Array, context: Array, active: Array, guide: Guide) -> _Condition:
        centre, log_scale = (jnp.broadcast_to(jax.lax.stop_gradient(part), active.shape) for part in guide[:2])
        fixed = Guide(centre, log_scale, None)
        return _Condition(active, self.denoiser.apply(params, tokens, context, method="read"), fixed)

    def _velocity(self, params: Params, condition: _Condition, u: Array, log_sigma: Array) -> Any:
        (active, evidence, _), sizes = condition, self.layout.magnitudes(condition.guide.scores(u))
        return self.denoiser.apply(params, u, sizes, log_sigma, active, evidence, method="velocity")

    def _score(self, params: Params, condition: _Condition) -> ScoreFn:
        return score_from_velocity(SDE, lambda u, log_sigma: self._velocity(params, condition, u, log_sigma)[0])


def weights_for(weights: dict[str, Params], given: Rows) -> dict[str, Params]:
    """Leaps are learned with no number told, so once one is, the sampler takes over."""
    told = not np.isnan(given.numbers).all()
    return {name: part for name, part in weights.items() if not (told and name == "leaps")}


def _random_subsets(key: Array, shape: tuple[int, ...], rows: float, most: float | np.ndarray) -> Array:
    """In this share of the rows, picks cells at a rate that is uniform up to `most`."""
    if not np.any(rows * most):
        return jnp.zeros(shape, bool)
    rate_key, cell_key = jax.random.split(key)
    rate = jax.random.uniform(rate_key, (shape[0], 1)) / rows
    return jax.random.uniform(cell_key, shape) < jnp.where(rate < 1, most * rate, 0)
