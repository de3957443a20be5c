"""Problems and results: what users hold, between the atoms and the solvers."""
