"""What Python, `--json` and HTTP share: verbs and their results. A field is never renamed or removed."""
