"""The default table recipe's settings."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.diffusion import Sampler
from sgm_jax.rows.settings import RowNetwork, RowTraining
from sgm_jax.runtime.settings import Checked
from sgm_jax.training import Optimiser

USUAL_TOKENS_PER_OWNER = 1 / 30


@dataclass(frozen=True)
class Chain(Checked):
    """The network that draws the tokens where there is nothing to condition on."""

    width: NonNegativeInt = 128
    """With 0 there is none, and the any-order predictor draws them."""
    optimiser: Optimiser = Optimiser("adam", rate=0.02, ema=0.998)
    passes: PositiveInt = 60


@dataclass(frozen=True)
class Priors(Checked):
    """Penalties on the weights that could learn rows by heart, in nats of the whole table's likelihood.

    Since they don't grow with the rows, a small table learns only its strong links, and a large one all of them.
    """

    pair_lasso: NonNegativeFloat = 2.0
    pair_ridge: NonNegativeFloat = 1.5
    """On the chain's weight for each pair of tokens."""
    hidden_ridge: NonNegativeFloat = 20.0
    """On its hidden layer."""
    embedding_ridge: NonNegativeFloat = 25.0
    """On the denoiser's token vectors."""
    halving_effect: PositiveFloat = 0.01
    """That is halved for a token whose squared effects on the numbers' z add up to this."""

    def per_owner(self, tokens: int, owners: int) -> "Priors":
        """As a row's loss takes them. With many tokens an owner, weak links add up to tell who was trained on."""
        strength = max(1.0, tokens / owners / USUAL_TOKENS_PER_OWNER)
        penalties = "pair_lasso", "pair_ridge", "hidden_ridge", "embedding_ridge"
        scaled = {name: strength * getattr(self, name) / owners for name in penalties}
        return Priors(**scaled, halving_effect=strength * self.halving_effect)


@dataclass(frozen=True)
class FastTable(Checked):
    train: RowTraining = RowTraining()
    distil: bool = True
    """Learn a few steps that take the sampler's place, unless numbers are given."""
    sampler: Sampler = Sampler("angular", steps=16)
    network: RowNetwork = RowNetwork(token_dropout=0.03)
    chain: Chain = Chain()
    priors: Priors = Priors()
