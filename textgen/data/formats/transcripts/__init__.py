"""Formats that hold timed lines: chat logs, subtitles and synchronized lyrics."""
