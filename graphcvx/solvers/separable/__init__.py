"""Programs whose terms are on single edges and degrees, and column generation for them."""
