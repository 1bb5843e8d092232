"""Segment search: a plan of lines or sentences, each of which is found by a beam search.

`strategy` turns a request into a plan and a sample. `drafts` searches over whole segments,
`decoder` builds the constraints of one, `prefix_search` searches over its tokens, and `scoring`
ranks them. Only `SegmentSearchStrategy` is used outside this package.
"""
