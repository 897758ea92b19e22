"""Stage 2: a scan to a flattened crop of the retina at one canonical pixel size."""
