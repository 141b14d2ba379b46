"""A job's life, from its submission to its end. Each transition is one conditional statement."""
