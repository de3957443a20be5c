"""The mathematics that every solver reads: blocks, views, functions and terms."""
