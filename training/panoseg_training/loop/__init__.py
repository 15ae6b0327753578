"""The parts of the training loop that `trainer` puts together."""
