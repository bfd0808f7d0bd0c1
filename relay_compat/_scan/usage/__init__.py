"""How a project's Python uses Relay, and on which releases that works."""
