"""Keeping generated text to a subject, which is the option `about`."""
