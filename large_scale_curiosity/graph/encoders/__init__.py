"""Encoders: the networks that read observations. Each is one file here, or a plug-in."""

from .base import ENCODERS, Encoder, encode, needs_images, register_encoder, trunk

__all__ = ["ENCODERS", "Encoder", "encode", "needs_images", "register_encoder", "trunk"]
