"""What surrounds a document at activation: discovered files, variables and credentials. Nothing here needs Relay."""
