"""The room in metres: its surfaces, and the measurements of what is in it."""
