"""STaSy on the Adult census table."""

from sgm_jax.diffusion import Objective
from sgm_jax.experiments import Data, Experiment, published_stasy
from sgm_jax.tables import FastTable, STaSy, STaSyNetwork, STaSyTraining

# Its hundred one-hot columns need wide layers, and are decided at high noise.
training = STaSyTraining(objective=Objective("velocity", log_sigma=(-0.7, 1.1)))
plain = Experiment(Data("adult"), STaSy(network=STaSyNetwork(widths=(256, 256)), train=training))
paper = published_stasy(plain)
fast = Experiment(Data("adult"), FastTable())
