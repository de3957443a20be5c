"""The one place where data enters: checks, labels, gaps and files."""
