"""Databases as earlier releases wrote them. They are never edited or written again."""
