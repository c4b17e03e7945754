"""The records of the settings that a model was fitted with."""

from typing import Literal, TypedDict

SDEName = Literal["vp", "subvp", "ve"]


class Sampler(TypedDict):
    method: Literal["pc", "flow", "adaptive_flow", "dpm", "dpm_sde", "angular"]
    steps: int
    predictor: Literal["euler_maruyama", "reverse_diffusion", "ancestral"]
    snr: float
    tolerance: float


class Objective(TypedDict):
    weighting: str
    log_sigma: tuple[float, float] | None


class Optimiser(TypedDict):
    method: Literal["soap", "adam"]
    rate: float
    warmup: int
    anneal: bool
    weight_decay: float
    clip: float
    ema: float


class RowNetwork(TypedDict):
    width: int | None
    blocks: int | None
    token_width: int | None
    token_blocks: int
    observed_share: float
    token_dropout: float | None


class RowTraining(TypedDict):
    steps: int | None
    minutes: float | None
    batch: int | None
    optimiser: Optimiser
    passes: int
    work: float
    cooldown: float


class Chain(TypedDict):
    width: int
    optimiser: Optimiser
    passes: int


class Priors(TypedDict):
    pair_lasso: float
    pair_ridge: float
    hidden_ridge: float
    embedding_ridge: float
    halving_effect: float


class FastTable(TypedDict):
    train: RowTraining
    distil: bool
    sampler: Sampler
    network: RowNetwork
    chain: Chain
    priors: Priors


class SeriesNetwork(TypedDict):
    width: int | None
    blocks: int
    token_blocks: int
    state_width: int
    reader_width: int


class SeriesTraining(RowTraining):
    context_noise: float
    lookahead_share: float


class FirstRow(TypedDict):
    network: RowNetwork
    optimiser: Optimiser
    passes: int
    work: float
    sampler: Sampler


class FastSeries(TypedDict):
    window: int
    train: SeriesTraining
    distil: bool
    sampler: Sampler
    network: SeriesNetwork
    first_row: FirstRow


class STaSyNetwork(TypedDict):
    widths: list[int]
    layer_type: Literal["concatsquash", "squash", "concat"]
    standardise: bool


class SelfPaced(TypedDict):
    alpha: float
    beta: float
    steps: int


class STaSyTraining(TypedDict):
    steps: int
    batch: int
    objective: Objective
    optimiser: Optimiser
    self_paced: SelfPaced
    minutes: float | None
    safe_passes: int | None


class FineTuning(TypedDict):
    epochs: int
    rate: float
    probes: int | None
    solver_steps: int | None


class STaSy(TypedDict):
    sde: SDEName
    sigma_max: float
    sigma_min: float
    beta_range: tuple[float, float]
    network: STaSyNetwork
    train: STaSyTraining
    fine_tune: FineTuning
    sampler: Sampler


class TSGMNetwork(TypedDict):
    d_in: int
    d_t: int
    depth: int
    channels: int
    max_channels: int
    blocks: int
    middle_width: int
    middle_blocks: int
    whiten: bool
    noise_frequencies: tuple[float, float, int]


class TSGMTraining(TypedDict):
    pretrain_steps: int
    steps: int
    use_alt: bool
    batch: int
    pairs: int | None
    objective: Objective
    optimiser: Optimiser
    autoencoder_optimiser: Optimiser
    alt_rate: float
    held_out: float
    validate_every: int
    minutes: float | None


class TSGM(TypedDict):
    window: int
    sde: SDEName
    beta_range: tuple[float, float]
    sigma_range: tuple[float, float]
    network: TSGMNetwork
    train: TSGMTraining
    sampler: Sampler
