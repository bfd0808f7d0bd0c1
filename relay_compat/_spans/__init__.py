"""Makes, rewrites and filters spans, and mends trajectories, from what Relay's sanitizers have let through."""
