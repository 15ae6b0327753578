"""For `torchrun -m panoseg_training`."""

from panoseg_training.cli import app

app(prog_name="panoseg-train")
