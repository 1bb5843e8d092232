"""Formats that hold prose or verse in a container: books, office files, pages and mail."""
