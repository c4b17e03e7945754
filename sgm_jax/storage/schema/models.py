"""The records of each kind of model, with every constant that gives its weights their meaning."""

from typing import Literal, TypedDict

from sgm_jax.storage.schema.codec import Codec, Exclusion, Extent, Field, Marginal, SeriesCodec
from sgm_jax.storage.schema.settings import TSGM, FastSeries, FastTable, STaSy


class Architecture(TypedDict):
    width: int
    blocks: int
    token_width: int
    token_blocks: int
    observed_share: float
    token_dropout: float
    octaves: int
    noise_features: int
    noise_frequencies: tuple[float, float, int]
    sigma_range: tuple[float, float]
    chain_width: int
    chain_is_linear: bool


class FastTableModel(TypedDict):
    codec: Codec
    config: FastTable
    architecture: Architecture


class STaSyModel(TypedDict):
    codec: Codec
    config: STaSy


class RowEncoding(TypedDict):
    fields: list[Field]
    exclusions: list[Exclusion]


class RowModel(TypedDict):
    encoding: RowEncoding
    architecture: Architecture


class Channel(TypedDict):
    level: Field
    step: Field
    may_be_missing: bool
    relative: bool
    extent: Extent
    centre: float
    spread: float
    typical_step: float
    lattice: list[float]


class ChannelCodec(TypedDict):
    channels: list[Channel]


class Memory(TypedDict):
    reach: int
    fast_decay: float
    slow_decay: float
    most_repeats: int


class Calendar(TypedDict):
    cycles: list[Literal["day", "week", "year", "trend"]]
    daily_harmonics: int
    yearly_harmonics: int


class Season(TypedDict):
    period: int
    count: int
    fading: float
    enough: float
    usual_carry: float


class FeatureSet(TypedDict):
    alone: list[str]
    together: list[str]
    memory: Memory
    calendar: Calendar
    seasons: list[Season]
    contrasts: list[list[float]]


class ReaderSizes(TypedDict):
    projection_width: int
    state_width: int
    reader_width: int
    most_reader_outputs: int


class Gap(TypedDict):
    channel: int
    phase_rates: list[float]


class Recursion(TypedDict):
    channels: ChannelCodec
    features: FeatureSet
    architecture: Architecture
    sizes: ReaderSizes
    gap: Gap | None


class FastSeriesModel(TypedDict):
    series: SeriesCodec
    config: FastSeries
    first_row: RowModel
    recursion: Recursion


class Scaling(TypedDict):
    mean: float
    deviation: float
    extent: Extent


class TSGMModel(TypedDict):
    series: SeriesCodec
    config: TSGM
    scalings: list[Scaling]
    lengths: Marginal | None
