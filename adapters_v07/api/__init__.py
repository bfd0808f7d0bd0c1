"""What Relay 0.7 changed in the Python API, and the step across that in each direction."""
