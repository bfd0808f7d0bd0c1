"""What Relay 0.9, 0.10 and 0.11 each changed in the Python API, and the step across that in each direction."""
