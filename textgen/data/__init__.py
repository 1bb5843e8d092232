"""The input pipeline: loading, cleaning, encoding, splitting and batching.

`loader.load_documents` and `streaming.stream_rows` are the entry points for input. This package
re-exports nothing, so that generation can import `token_sequence` without importing the parsers.
"""
