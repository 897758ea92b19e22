"""Stage 3: a flattened scan to the probabilities of the nine boundaries."""
