"""Offline training and evaluation for panoseg. `recipe.read_recipe` and `trainer.fit` are the way in from Python."""
