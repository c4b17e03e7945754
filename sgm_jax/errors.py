"""Errors whose message is meant for the user. Commands print it without a traceback."""


class SgmError(Exception):
    """Base of every error that sgm_jax raises on purpose."""


class InputError(SgmError, ValueError):
    """The data, a setting or a saved model can't be used as it is."""


class DivergedError(SgmError, FloatingPointError):
    """Training or sampling produced a number that isn't finite."""


def needs_fast_recipe(recipe: str, action: str) -> InputError:
    return InputError(f"the {recipe} recipe can't {action}; fit the fast recipe, which is the default")
