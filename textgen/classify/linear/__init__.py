"""Linear classifiers on hashed TF-IDF n-grams: the architectures `linear`, `nb` and `encoder`.

    texts -> token_codes -> features (hashes, then columns) -> count_matrix -> scorer -> logits

`fitting` selects a `vocabulary` and fits the `estimators`, which `ensemble` sums into one matrix.
With an encoder, `label_names` adds what the names of the labels say about a text.
The loops are numba kernels (`jit`), which run in the interpreter for small inputs.
"""
