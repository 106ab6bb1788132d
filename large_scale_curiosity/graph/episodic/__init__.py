"""Episodic bonuses, which multiply a method's reward. Each is one file here, or a plug-in."""

from .base import EPISODIC, EpisodicHooks, register_episodic, times_episodic

__all__ = ["EPISODIC", "EpisodicHooks", "register_episodic", "times_episodic"]
