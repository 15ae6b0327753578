"""PanoSAMic (Chamseddine, Stricker and Rambach, arXiv 2601.07447), as its released checkpoints compute it."""

from panoseg.networks.panosamic.config import PanoSAMicConfig

__all__ = ["PanoSAMicConfig"]
