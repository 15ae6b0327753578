"""The bundled models' network: PanoSAMic's design, made small enough to learn from a few dozen panoramas."""

from panoseg.networks.compact.config import CompactConfig

__all__ = ["CompactConfig"]
