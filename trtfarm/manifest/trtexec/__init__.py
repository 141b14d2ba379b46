"""trtexec's command lines, read into the farm's options."""
