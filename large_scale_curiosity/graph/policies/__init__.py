"""Policies. Each is one file here, or a plug-in."""

from .base import (
    POLICIES,
    Policy,
    PolicyOps,
    PolicyOutputs,
    encoded,
    policy_outputs,
    policy_variables,
    register_policy,
    side_inputs,
)

__all__ = [
    "POLICIES",
    "Policy",
    "PolicyOps",
    "PolicyOutputs",
    "encoded",
    "policy_outputs",
    "policy_variables",
    "register_policy",
    "side_inputs",
]
