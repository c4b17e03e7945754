"""Format 1's weights, which had the names that Flax numbers layers with, under format 2's names."""

from collections.abc import Callable, Sequence
from typing import Any

Tree = dict[str, Any]


def migrate_weights(kind: str, config: Tree, weights: Tree) -> Tree:
    if kind == "fast table":
        return _row_weights(weights)
    if kind == "fast series":
        return {"first_row": _row_weights(weights["opening"]), "recursion": _row_weights(weights["recursion"])}
    if kind == "stasy":
        # A table of constants has no weights.
        return weights and weights | {"score": _module(weights["score"], _tabular_mlp, config["network"]["layer_type"])}
    return {
        "autoencoder": _module(
            weights["autoencoder"], lambda params: params | {"recurrence": _gru(params["recurrence"])}
        ),
        "score": _module(weights["score"], _unet, config["network"]),
        "whitenings": weights["frames"],
    }


def _module(variables: Tree, migrate: Callable[..., Tree], *arguments: Any) -> Tree:
    return {"params": migrate(variables["params"], *arguments)}


def _renamed(tree: Tree, **new_names: str) -> Tree:
    return {new_names.get(name, name): branch for name, branch in tree.items()}


def _named(params: Tree, layer: str, names: Sequence[str]) -> Tree:
    """The layers of this class, in the order that they were made."""
    return _renamed(params, **{f"{layer}_{index}": name for index, name in enumerate(names)})


def _within(params: Tree, **migrations: Callable[[Tree], Tree]) -> Tree:
    return {name: migrations[name](branch) if name in migrations else branch for name, branch in params.items()}


def _row_weights(weights: Tree) -> Tree:
    migrations = {
        "tokens": _predictor,
        "numbers": _denoiser,
        "guesses": _imputer,
        "history": _history,
        "channels": _reader,
    }
    migrated = {name: _module(tree, migrations[name]) if name in migrations else tree for name, tree in weights.items()}
    return _renamed(migrated, guesses="imputer", leaps="distilled_steps")


def _residual_mlp(params: Tree) -> Tree:
    blocks = range(len(params) // 2)
    return _named(params, "Dense", [f"{layer}_{block}" for block in blocks for layer in ("project", "expand")])


def _noise_embedding(params: Tree) -> Tree:
    return _named(params, "Dense", ["projection"])


def _token_table(params: Tree) -> Tree:
    return _renamed(params, own="vectors")


def _embedding(params: Tree) -> Tree:
    return _within(_renamed(params, start="bias", TokenTable_0="tokens"), tokens=_token_table)


def _predictor(params: Tree) -> Tree:
    return _within(
        _renamed(params, evidence="embedding"), embedding=_embedding, body=_residual_mlp, outputs=_token_table
    )


def _imputer(params: Tree) -> Tree:
    return _within(_named(params, "Dense", ["means"]), predictor=_predictor)


def _denoiser(params: Tree) -> Tree:
    layers = _named(params["body"], "Dense", ["input_gain", "shift", "output_gain", "input", "output"])
    layers = _renamed(layers, NoiseEmbedding_0="noise", ResidualMLP_0="body")
    return _within(layers, noise=_noise_embedding, body=_residual_mlp) | {"embedding": _embedding(params["evidence"])}


def _gru(params: Tree) -> Tree:
    return _named(params, "Dense", ["input"])


def _history(params: Tree) -> Tree:
    return _within(_renamed(params, Dense_0="projection", GRU_0="gru"), gru=_gru)


def _reader(params: Tree) -> Tree:
    return _renamed(params, Dense_0="shared", own="biases")


def _tabular_mlp(params: Tree, layer_type: str) -> Tree:
    names = ["linear", "shift"] if layer_type == "concat" else ["linear", "gate", "shift"]
    layers = {
        f"layer_{index}": _named(params[f"ConditionedLayer_{index}"], "Dense", names)
        for index in range(len(params) - 1)
    }
    return layers | {"output": params["Dense_0"]}


def _unet(params: Tree, network: Tree) -> Tree:
    down = [f"down_{level}" for level in range(network["depth"])]
    up = [f"up_{level}" for level in reversed(range(network["depth"] - 1))]
    blocks = [f"{level}_block_{block}" for level in (*down, *up) for block in range(network["blocks"])]
    params = _named(params, "Dense", [*down, "middle_input", "middle_shift", "middle_output", *up, "output"])
    params = _renamed(_named(params, "ConvBlock", blocks), NoiseEmbedding_0="noise", ResidualMLP_0="middle")
    params |= {name: _named(params[name], "Dense", ["shift", "convolution"]) for name in blocks}
    return _within(params, noise=_noise_embedding, middle=_residual_mlp)
