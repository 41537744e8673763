"""The recipe that builds the starter model from the data folder."""
