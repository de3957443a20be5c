"""Makes the rows of a real table nearly independent and Gaussian, and counts their worth."""
