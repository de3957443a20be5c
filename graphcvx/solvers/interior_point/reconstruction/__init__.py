"""The reconstruction loss |X L|**2 of Daitch, Kelner and Spielman (2009), plus separable terms."""
