"""STaSy on the Adult census table."""

from sgm_jax.experiments import Data, Experiment, published_stasy
from sgm_jax.tables import FastTable, STaSy

plain = Experiment(Data("adult"), STaSy())
paper = published_stasy(plain)
fast = Experiment(Data("adult"), FastTable())
