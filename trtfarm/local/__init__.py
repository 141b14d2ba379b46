"""What runs beside the user's files."""
