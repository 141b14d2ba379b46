"""From paths, YAML and trtexec command lines to the models of a submission."""
