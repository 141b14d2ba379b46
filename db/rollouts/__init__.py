"""Rebuilding every name for another toolchain. Nothing here runs in the background: the tables hold all progress."""
