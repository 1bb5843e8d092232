"""`textgen serve`: a web page and an OpenAI-compatible HTTP API, both thin layers over the library.

`/v1/` is the public API. `/api/` serves only the page, and may change.
"""
