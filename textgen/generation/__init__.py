"""Text generation from any `Predictor`. Nothing here depends on how a model is built or trained.

`generator.py` is the entry point. It builds a `GenerationContext` from the prompt and the
`GenerationConfig`, and selects one of the `strategies`. Each strategy drives the token-level
`DecodingLoop` under the `constraints` and `stopping` criteria that the config asks for.
"""
