"""The records of columns, fields, rules and time. Each is explained at the class of the same name in `data`."""

from typing import Annotated, Literal, TypedDict

from pydantic import Discriminator

Scalar = bool | int | float | str


class Stopwatch(TypedDict):
    fewest_parts: int
    most_parts: int
    padded: bool
    decimals: int


class NumberType(TypedDict):
    kind: Literal["number"]
    dtype: str
    written_as: Literal["number", "text", "decimal", "duration"]
    stopwatch: Stopwatch | None


class DateNumbers(TypedDict):
    layout: str | None
    unit: Literal["s", "ms", "us", "ns"]
    first_year: int


class DateType(TypedDict):
    kind: Literal["datetime"]
    dtype: str
    written_as: Literal["timestamp", "text", "date", "time", "period", "number", "digits"]
    text_format: str | None
    zone: str | None
    day_of_month: int | None
    numbers: DateNumbers | None
    first_year: int | None
    padded: bool


class CategoryType(TypedDict):
    kind: Literal["category"]
    dtype: str
    levels: list[Scalar]
    ordered: bool
    bins: bool
    pooled: bool
    edges: str | None


class IdentifierType(TypedDict):
    kind: Literal["identifier"]
    dtype: str
    pattern: str | None
    start: int
    rows_per_value: float
    reason: str
    personal: bool
    writer: Annotated[NumberType | DateType, Discriminator("kind")] | None
    step: float


class Extent(TypedDict):
    low: float
    high: float
    step: float


class Marginal(TypedDict):
    probabilities: list[float]
    quantiles: list[float]
    extent: Extent


class Field(TypedDict):
    levels: list[float]
    marginal: Marginal | None
    references: int
    missing: bool
    ordered: bool
    frequencies: list[float]
    token_z: list[float]


class Formula(TypedDict):
    terms: list[tuple[int, float]]
    operation: Literal["sum", "product", "years"]
    exact: bool
    scale: float
    constant: float
    whole_days: bool
    step: float
    floor: bool


class Lookup(TypedDict):
    source: int
    part: Literal["year", "quarter", "month", "day_of_week", "day", "hour", "minute", "month_and_day"] | None
    keys: list[float]
    results: list[float | None]
    counts_on: bool
    pool: float | None


class Link(TypedDict):
    source: int
    merged: float


class Column(TypedDict):
    name: Scalar
    type: Annotated[NumberType | DateType | CategoryType | IdentifierType, Discriminator("kind")]
    role: Literal["varying", "static", "time", "entity"]
    missing_share: float
    rare_share: float
    markers: list[Scalar]
    marked: bool
    lookup: Lookup | None
    formula: Formula
    references: list[Formula]
    fields: list[Field]
    extent: Extent | None
    link: Link | None


class Rule(TypedDict):
    text: str
    left: Formula
    relation: Literal["<", "<=", "="]
    right: Formula
    constant: float


class Membership(TypedDict):
    column: int
    values: list[float] | None
    negated: bool


class Implication(TypedDict):
    text: str
    premises: list[Rule | Membership]
    conclusion: Rule | Membership


class PoolBound(TypedDict):
    category: int
    pool: float
    number: int
    low: float
    high: float


class Exclusion(TypedDict):
    first: int
    second: int
    pairs: list[tuple[int, int]]


class Range(TypedDict):
    field: int
    token: int
    number: int
    sign: float
    edge: float


class Regions(TypedDict):
    field: int
    numbers: tuple[int, int]
    tokens: list[int]
    weights: list[tuple[float, float, float]]
    slacks: list[float]


class Codec(TypedDict):
    columns: list[Column]
    rules: list[Rule]
    pool_bounds: list[PoolBound]
    exclusions: list[Exclusion]
    ranges: list[Range]
    regions: list[Regions]
    implications: list[Implication]


class TimeAxis(TypedDict):
    columns: list[Column]
    type: Annotated[NumberType | DateType, Discriminator("kind")]
    first_hour: int
    universal: bool


class TimeGrid(TypedDict):
    step: float
    origin: float
    slots: list[int]


class Timeline(TypedDict):
    axis: TimeAxis
    grid: TimeGrid
    regular: bool
    usual_gap: float
    longest_gap: float
    span: Extent
    starts: Marginal


class SeriesCodec(TypedDict):
    codec: Codec
    timeline: Timeline
    entity: Column | None
    names: list[Scalar]
    window: int
