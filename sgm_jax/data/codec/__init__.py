"""From columns to the tokens and numbers that a model learns, and back. `stages` names each step."""
