"""Studies: sweeps over settings and seeds, and the reports that compare agents."""
