"""Network parts: layers, encoders, attention, heads, and the policy and critic made from them.

Start with `body.py`. A body sends each observation through an encoder (`encoders.py`, `vision.py`),
joins the results, and passes them through dense layers and perhaps an LSTM. A head (`heads.py`)
turns those features into outputs. `Policy` and `Critic` are each a body with a head.
"""

from sparring.nn.attention import MultiHeadAttention, SimpleTransformer
from sparring.nn.body import Body, Features
from sparring.nn.correlated_noise import CorrelatedNoise
from sparring.nn.critic import Critic
from sparring.nn.distributions import ActionDistribution
from sparring.nn.encoders import EncoderShape
from sparring.nn.heads import HeadShape, ValueHeads, ValueHeadsHyperNetwork
from sparring.nn.layers import MLP, HyperNetwork, linear_layer
from sparring.nn.normalizer import update_normalizers
from sparring.nn.policy import Policy
from sparring.nn.precision import MixedPrecision

__all__ = [
    "MLP",
    "ActionDistribution",
    "Body",
    "CorrelatedNoise",
    "Critic",
    "EncoderShape",
    "Features",
    "HeadShape",
    "HyperNetwork",
    "MixedPrecision",
    "MultiHeadAttention",
    "Policy",
    "SimpleTransformer",
    "ValueHeads",
    "ValueHeadsHyperNetwork",
    "linear_layer",
    "update_normalizers",
]
