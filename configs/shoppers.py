"""STaSy on online shoppers' visits."""

from sgm_jax.experiments import Data, Experiment, published_stasy
from sgm_jax.tables import FastTable, STaSy

plain = Experiment(Data("shoppers"), STaSy())
paper = published_stasy(plain)
fast = Experiment(Data("shoppers"), FastTable())
