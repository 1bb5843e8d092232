"""The server's limits on requests and responses. See also docs/serving.md."""

MAX_UPLOAD_BYTES = 100_000_000
MAX_UPLOAD_FILES = 1000  # Starlette enforces this one
MAX_JSON_BYTES = 2_000_000

MAX_PROMPT_CHARACTERS = 20_000
MAX_NEW_TOKENS = 4096
MAX_SAMPLES = 128  # across all prompts of a request
MAX_LINES = 200  # or sentences
MAX_EFFORT = 10
MAX_PHRASES = 100  # in each of `stop`, `ban` and `include`
MAX_PHRASE_CHARACTERS = 200

MAX_CLASSIFIED_TEXTS = 10_000
MAX_TEXT_CHARACTERS = 100_000
MAX_EXPLAINED_CHARACTERS = 20_000  # across all texts of a request
MAX_PROBABILITIES = 20  # labels returned for each text
MAX_LABEL_COUNTS = 12  # labels in the summary of an upload
MAX_LISTED_COLUMNS = 200  # of an uploaded table

MAX_LOADED_MODELS = 3
MAX_CONCURRENT_RUNS = 2
