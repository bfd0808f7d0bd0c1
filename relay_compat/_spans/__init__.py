"""Makes, rewrites and filters spans and trajectories, where the installed release's own aren't as they are wanted."""
