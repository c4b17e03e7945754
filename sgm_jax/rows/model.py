"""The row model:  p(row | context) = p(tokens | context) p(z | tokens, context).

Tokens come from masked diffusion, and the numbers' normal scores z from Gaussian diffusion. Both networks sometimes
observe some of the numbers in training, so any cells may be fixed with no guidance at sampling time.

Its weights have these names, and each may be absent:

    tokens            the token predictor
    chain             the token chain, which takes the predictor's place where there is nothing to condition on
    numbers           the denoiser
    distilled_steps   maps that stand in for the sampler (`distillation`)
    noise             a mean above a log scale for the noise that each number starts from (`series.fast.calibration`)
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Shaped
from scipy.special import entr

from sgm_jax.data.codec.stages import UNKNOWN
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
from sgm_jax.networks.chain import TokenChain
from sgm_jax.networks.row import RowDenoiser, TokenPredictor
from sgm_jax.rows.distillation import FINE_STEPS, take_distilled_steps
from sgm_jax.rows.encoding import RowEncoding, Rows
from sgm_jax.rows.settings import Architecture
from sgm_jax.rows.tokens import chain_nll, mask_tokens, masked_nll, sample_tokens, tokens_log_prob
from sgm_jax.runtime.arrays import Params, Tensor, Weights

Network = Literal["tokens", "numbers"]
OBJECTIVE = Objective("velocity", log_sigma=(-1.2, 1.8))
MOST_EXACT_DIRECTIONS = 16
"""With more numbers, the flow's divergence is estimated from this many probes."""
_LARGEST_DROPOUT = 0.45


class Baseline(NamedTuple):
    """A simpler model's say on each row. The networks learn only what it misses. By default, it says nothing."""

    mean: Float[Tensor, "batch number"] = 0.0
    log_scale: Float[Tensor, "batch number"] = 0.0
    logit_offsets: Float[Tensor, "batch token"] = 0.0

    def residuals(self, z: Array) -> Array:
        return (z - self.mean) * jnp.exp(-self.log_scale)

    def z(self, residuals: Array) -> Array:
        return self.mean + jnp.exp(self.log_scale) * residuals

    def nll(self, z: Array) -> Array:
        """But for a constant, if the residuals were standard normal."""
        return jnp.square(self.residuals(jnp.nan_to_num(z))) / 2 + self.log_scale


class Conditioning(NamedTuple):
    """All that the denoiser is given beside the noisy point. It stays the same along the solver's path."""

    active: Bool[Array, "batch number"]
    """The numbers that are being drawn."""
    embedding: Float[Array, "batch width"]
    baseline: Baseline


@dataclass(frozen=True)
class RowModel:
    encoding: RowEncoding
    architecture: Architecture

    @property
    def effort(self) -> dict[Network, float]:
        """The networks that are needed, with each one's share of the work. A number is twice as hard as a token."""
        sizes: dict[Network, int] = {"tokens": len(self.encoding.choices), "numbers": 2 * len(self.encoding.marginals)}
        return {network: size / sum(sizes.values()) for network, size in sizes.items() if size}

    @property
    def sde(self) -> VE:
        return VE(*self.architecture.sigma_range)

    @property
    def predictor(self) -> TokenPredictor:
        return TokenPredictor(self.encoding.vocabulary, self.architecture.token_width, self.architecture.token_blocks)

    @property
    def chain(self) -> TokenChain:
        return TokenChain(self.encoding.vocabulary, self.architecture.chain_width, self.architecture.chain_is_linear)

    @property
    def denoiser(self) -> RowDenoiser:
        sizes = self.architecture
        return RowDenoiser(
            self.encoding.vocabulary,
            sizes.width,
            sizes.blocks,
            sizes.octaves,
            sizes.noise_features,
            sizes.noise_frequencies,
        )

    def init(self, network: Network, key: Array, context_size: int = 0) -> Params:
        tokens, z = self.encoding.unobserved(1)
        context = self._with_observed(jnp.zeros((1, context_size)), z)
        if network == "tokens":
            return self.predictor.init(key, tokens, context)
        return self.denoiser.init(key, tokens, context, z)

    def loss(
        self,
        network: Network,
        params: Params,
        key: Array,
        rows: Rows,
        context: Float[Array, "batch context"],
        training: bool,
        baseline: Baseline = Baseline(),
    ) -> Float[Array, " batch"]:
        if network == "tokens":
            return self._token_loss(params, key, rows, context, baseline)
        return self._number_loss(params, key, rows, context, training, baseline)

    def sample(
        self,
        weights: Weights,
        sampler: Sampler,
        key: Array,
        context: Float[Array, "batch context"],
        observed: Rows | None = None,
        forbidden: Shaped[Array, "batch token"] | None = None,
        baseline: Baseline = Baseline(),
        complete: bool = False,
    ) -> Rows:
        """Draws the rest of the observed rows, with no forbidden token and, if `complete`, no missing cell."""
        token_key, noise_key, solver_key = jax.random.split(key, 3)
        tokens, z = jax.tree.map(jnp.asarray, observed or self.encoding.unobserved(len(context)))
        context = self._with_observed(context, z)
        if "tokens" in self.effort:
            known = None if observed is None else tokens
            tokens = self._sample_tokens(weights, token_key, known, context, forbidden, baseline)
            if complete:
                # Forbidding gaps from the start would favour the groups that seldom have any.
                missing = self.encoding.missing_mask()
                has_gap = self.encoding.vocabulary.one_hot(tokens) * missing @ self.encoding.vocabulary.membership > 0
                # Missing counts twice, so that a cell is filled even where every filling is forbidden.
                forbidden = jnp.add(0 if forbidden is None else forbidden, 2 * missing)
                fill_key, known = jax.random.fold_in(token_key, 1), jnp.where(has_gap, UNKNOWN, tokens)
                tokens = self._sample_tokens(weights, fill_key, known, context, forbidden, baseline)
        if "numbers" in self.effort:
            active = self.encoding.holds_number(tokens) & jnp.isnan(z)
            conditioning = self._conditioning(weights["numbers"], tokens, context, active, baseline)
            residuals = self._solve(weights, sampler, solver_key, conditioning, jax.random.normal(noise_key, z.shape))
            z = jnp.where(jnp.isnan(z), baseline.z(residuals), z)
        return Rows(tokens, z)

    def log_prob(
        self, weights: Weights, rows: Rows, context: Array, baseline: Baseline = Baseline()
    ) -> Float[Array, " batch"]:
        """Of the tokens and z, less that of independent standard normal z."""
        context = self._with_observed(context, jnp.full_like(rows.z, jnp.nan))
        total = jnp.zeros(len(context))
        if "chain" in weights:
            total -= chain_nll(self.chain, weights["chain"], rows.tokens)
        elif "tokens" in self.effort:
            total += tokens_log_prob(self.predictor, weights["tokens"], rows.tokens, context, baseline.logit_offsets)
        if "numbers" in self.effort:
            active, z = self.filled_numbers(rows), jnp.nan_to_num(rows.z)
            total += jnp.sum(active * (z**2 / 2 - baseline.nll(z)), 1)
            conditioning = self._conditioning(weights["numbers"], rows.tokens, context, active, baseline)
            velocity = partial(self._velocity, weights["numbers"], conditioning)
            probe_key = jax.random.key(0) if len(self.encoding.marginals) > MOST_EXACT_DIRECTIONS else None
            residuals = active * baseline.residuals(z)
            total += log_ratio_to_normal(velocity, residuals, key=probe_key, probes=MOST_EXACT_DIRECTIONS)
        return total

    def fine_path(
        self, params: Params, key: Array, tokens: Array, context: Array, baseline: Baseline
    ) -> tuple[Conditioning, Float[Array, "fine_step batch number"]]:
        """What distilling imitates: a fine solver's points, from the noise to the denoised end."""
        noise = jax.random.normal(key, (len(tokens), len(self.encoding.marginals)))
        context = self._with_observed(context, jnp.full_like(noise, jnp.nan))
        conditioning = self._conditioning(params, tokens, context, self.encoding.holds_number(tokens), baseline)
        score, times = self._score(params, conditioning), angular_times(self.sde, FINE_STEPS)
        path = angular_path(self.sde, score, self.sde.prior_std * noise, times)
        end = denoise(self.sde, score, path[-1], times[-1])
        return conditioning, jnp.concatenate([noise[None], path[:-1], end[None]])

    def vector_field(self, params: Params, conditioning: Conditioning, u: Array, log_sigma: Array) -> Any:
        """The velocity, and the hidden layer that it is read from."""
        active, embedding, baseline = conditioning
        log_values = self.encoding.log_values(baseline.z(u))
        return self.denoiser.apply(params, u, log_values, log_sigma, active, embedding, method="velocity")

    def filled_numbers(self, rows: Rows) -> Bool[Array, "batch number"]:
        return self.encoding.holds_number(rows.tokens) & ~jnp.isnan(rows.z)

    def _sample_tokens(
        self,
        weights: Weights,
        key: Array,
        observed: Array | None,
        context: Array,
        forbidden: Tensor,
        baseline: Baseline,
    ) -> Array:
        in_one_order = "chain" in weights and observed is None and forbidden is None
        network, params = (self.chain, weights["chain"]) if in_one_order else (self.predictor, weights["tokens"])
        exclusions = self.encoding.exclusion_matrix
        return sample_tokens(network, params, key, observed, context, forbidden, baseline.logit_offsets, exclusions)

    def _token_loss(self, params: Params, key: Array, rows: Rows, context: Array, baseline: Baseline) -> Array:
        _, mask_key, observe_key = jax.random.split(key, 3)
        visible = mask_tokens(mask_key, rows.tokens)
        # Numbers are observed more often than for the denoiser, and only under a visible token. Otherwise one that
        # isn't observed would hint that its cell holds none.
        observed = _random_cells(observe_key, rows.z.shape, 2 * self.architecture.observed_share, highest_rate=3.0)
        observed &= self.encoding.holds_number(visible)
        context = self._with_observed(context, jnp.where(observed, rows.z, jnp.nan))
        logits = self.predictor.apply(params, visible, context) + baseline.logit_offsets
        nll = masked_nll(self.encoding.vocabulary, logits, rows.tokens, visible)
        return nll.sum(1) / jnp.sum(visible == UNKNOWN, 1)

    def _number_loss(
        self, params: Params, key: Array, rows: Rows, context: Array, training: bool, baseline: Baseline
    ) -> Array:
        noise_key, dropout_key, observe_key = jax.random.split(key, 3)
        observed = _random_cells(observe_key, rows.z.shape, self.architecture.observed_share, 1.0)
        dropped = _random_cells(dropout_key, rows.tokens.shape, 1.0, 2 * self._dropout_rates) & training
        context = self._with_observed(context, jnp.where(observed, rows.z, jnp.nan))
        active = self.filled_numbers(rows) & ~observed
        conditioning = self._conditioning(params, jnp.where(dropped, UNKNOWN, rows.tokens), context, active, baseline)
        residuals = jnp.nan_to_num(conditioning.baseline.residuals(rows.z))
        losses = batch_loss(noise_key, self.sde, partial(self._score, params), residuals, conditioning, OBJECTIVE)
        return jnp.mean(active * losses, 1)

    def _solve(self, weights: Weights, sampler: Sampler, key: Array, conditioning: Conditioning, noise: Array) -> Array:
        if "noise" in weights:
            mean, log_scale = weights["noise"][:, None]
            noise = mean + jnp.exp(log_scale) * noise
        if "distilled_steps" in weights:
            vector_field = partial(self.vector_field, weights["numbers"], conditioning)
            return take_distilled_steps(self.sde, vector_field, weights["distilled_steps"], noise, conditioning.active)
        return sampler.solve(key, self.sde, self._score(weights["numbers"], conditioning), self.sde.prior_std * noise)

    def _with_observed(self, context: Array, z: Array) -> Array:
        """The observed numbers join the context, with a flag for each."""
        if not self.architecture.observed_share:
            return context
        return jnp.concatenate([context, jnp.nan_to_num(z), ~jnp.isnan(z)], 1)

    def _conditioning(
        self, params: Params, tokens: Array, context: Array, active: Array, baseline: Baseline
    ) -> Conditioning:
        # The baseline learns by a likelihood of its own, and not by score matching.
        mean = jnp.broadcast_to(jax.lax.stop_gradient(baseline.mean), active.shape)
        log_scale = jnp.broadcast_to(jax.lax.stop_gradient(baseline.log_scale), active.shape)
        embedding: Any = self.denoiser.apply(params, tokens, context, method="embed")
        return Conditioning(active, embedding, Baseline(mean, log_scale, logit_offsets=None))

    def _velocity(self, params: Params, conditioning: Conditioning, u: Array, log_sigma: Array) -> Any:
        return self.vector_field(params, conditioning, u, log_sigma)[0]

    def _score(self, params: Params, conditioning: Conditioning) -> ScoreFn:
        return score_from_velocity(self.sde, partial(self._velocity, params, conditioning))

    @property
    def _dropout_rates(self) -> Float[np.ndarray, "1 choice"]:
        """In proportion to each field's entropy, so that a label is seldom dropped and a postcode often."""
        vocabulary = self.encoding.vocabulary
        entropies = entr(np.array([vocabulary.frequencies])) @ vocabulary.membership
        return np.minimum(self.architecture.token_dropout * entropies, _LARGEST_DROPOUT)


def _random_cells(key: Array, shape: tuple[int, ...], share_of_rows: float, highest_rate: float | np.ndarray) -> Array:
    """In this share of the rows, picks cells at a rate that is uniform up to the highest, which may pass 1."""
    if not np.any(share_of_rows * highest_rate):
        return jnp.zeros(shape, bool)
    rate_key, cell_key = jax.random.split(key)
    fraction = jax.random.uniform(rate_key, (shape[0], 1)) / share_of_rows
    return jax.random.uniform(cell_key, shape) < jnp.where(fraction < 1, highest_rate * fraction, 0)
