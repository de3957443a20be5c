"""Rules that choose a recipe's deferred numbers."""
