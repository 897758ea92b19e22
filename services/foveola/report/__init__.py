"""Stage 5: surfaces to maps, grids, quality, trends, and their rendering."""
