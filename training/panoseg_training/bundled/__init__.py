"""The steps that make the bundled models, besides `panoseg-train fit`. docs/training.md lists them."""
