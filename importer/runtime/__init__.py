"""Running an engine on a GPU."""
