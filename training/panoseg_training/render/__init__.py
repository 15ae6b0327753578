"""Seeded, furnished rooms, ray traced to colour with exact depth, normals and labels."""

from panoseg_training.render.files import render_rooms

__all__ = ["render_rooms"]
