"""STaSy on the MAGIC gamma telescope's events."""

from sgm_jax.experiments import Data, Experiment, published_stasy
from sgm_jax.tables import FastTable, STaSy

plain = Experiment(Data("magic"), STaSy())
paper = published_stasy(plain)
fast = Experiment(Data("magic"), FastTable())
