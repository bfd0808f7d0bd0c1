"""The models of a document, reading one of any config version, and its destinations. Nothing here needs Relay."""
