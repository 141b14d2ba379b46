"""The pages. They are rendered here, and a small script keeps an open one up to date."""
