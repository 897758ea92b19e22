"""Files in, a folder of results out: the chain as `foveola analyze` runs it."""
