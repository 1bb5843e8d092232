"""Pronunciation, rhyme and metre, and the forms that a text can have."""
