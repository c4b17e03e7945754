"""STaSy on credit card clients and their defaults."""

from sgm_jax.experiments import Data, Experiment, published_stasy
from sgm_jax.tables import FastTable, STaSy

plain = Experiment(Data("default"), STaSy())
paper = published_stasy(plain)
fast = Experiment(Data("default"), FastTable())
