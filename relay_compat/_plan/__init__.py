"""Works out what one release is given, from a document and its surroundings. Nothing here starts Relay."""
