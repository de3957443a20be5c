"""A first-order method for any terms that have a prox."""
