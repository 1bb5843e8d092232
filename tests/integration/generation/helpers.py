"""Shortcuts for generating with a trained model."""

import pytest

with_and_without_search = pytest.mark.parametrize("plain", [True, False], ids=["plain", "search"])


def generate_texts(model, prompt="", sample_count=1, **options):
    """Return the texts of seeded samples, at the lowest effort if they are searched for."""
    is_searched = not (options.get("plain") or options.get("beam"))
    options = {"random_seed": 0, "effort": 0.1 if is_searched else 1} | options
    return [sample.text for sample in model.samples(prompt, sample_count, **options)]
