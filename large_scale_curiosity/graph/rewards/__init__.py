"""Reward methods. Each is one file here, or a plug-in."""

from ..losses import Loss
from ..runner import Runner
from .base import METHODS, Hooks, Method, RewardOps, register_method

__all__ = ["METHODS", "Hooks", "Loss", "Method", "RewardOps", "Runner", "register_method"]
