"""Searches and estimates that are not convex programs, and so have no certificate."""
