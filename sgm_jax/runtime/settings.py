"""Checking settings against their annotations, as soon as they are made."""

import sys
from dataclasses import fields
from functools import cache
from numbers import Integral
from typing import Any, get_type_hints

lazy from pydantic import ConfigDict, TypeAdapter, ValidationError

from sgm_jax.errors import InputError


class Checked:
    """A base for frozen dataclasses. Each field is checked and converted as the command line's text would be."""

    def __post_init__(self) -> None:
        kind: Any = type(self)
        for field in fields(kind):
            value = getattr(self, field.name)
            if value is not field.default:
                value = checked(f"{kind.__name__}.{field.name}", value, _annotations(kind)[field.name])
                object.__setattr__(self, field.name, value)

    def require_order(self, lower: str, upper: str, *, strict: bool = False) -> None:
        low, high = getattr(self, lower), getattr(self, upper)
        if not _is_array((low, high)) and (low > high or (strict and low == high)):
            raise InputError(f"{type(self).__name__}.{lower}={low} should be below {upper}={high}")


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as the annotated type, such as a tuple for a list."""
    if _is_array(value):
        return value
    try:
        return _adapter(annotation).validate_python((value,))[0]
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise InputError(f"{name}={value!r}: {reason[0].lower()}{reason[1:]}") from None


def _is_array(value: Any) -> bool:
    """Whether it holds a tracer, which has no value to check yet, or a JAX array with one for each coordinate."""
    jax = sys.modules.get("jax")  # reading a file doesn't need it
    if jax is None:
        return False
    arrays = [leaf for leaf in jax.tree.leaves(value) if isinstance(leaf, jax.Array)]
    return any(isinstance(array, jax.core.Tracer) or array.ndim for array in arrays)


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


@cache
def _adapter(annotation: Any) -> Any:
    # In a tuple, since pydantic takes no config for a bare dataclass.
    return TypeAdapter(tuple[annotation], config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))


def require_count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
