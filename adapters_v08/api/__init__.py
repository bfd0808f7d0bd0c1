"""What Relay 0.8 changed in the Python API, and the step across that in each direction."""
