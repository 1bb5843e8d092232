"""`textgen.export`, which saves a generator in a form that is safer to share."""

from dataclasses import dataclass
from pathlib import Path

from textgen.data.report import format_count
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.models.export.memorization import count_recited_secrets, measure_extraction_rate
from textgen.models.export.sanitizing import sanitize_model
from textgen.models.export.secret_search import count_distinct_secrets, find_learned_secrets
from textgen.models.language_model import LanguageModel
from textgen.models.variants import load_generator
from textgen.storage.files import validate_output_paths, write_atomically
from textgen.text.files import PathLike

MAX_EXTRACTION_RATE = 0.2
MAX_SHORT_ITEM_EXTRACTION_RATE = 0.8  # a short item, such as a name, often matches by chance
_MODEL_SUFFIX = ".safetensors"


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    """What `export` removed, and what the exported file still reveals.

    Attributes:
        path: The file that was written.
        kept_ngram_count: The number of n-grams in the exported model.
        dropped_ngram_count: The number of n-grams that were removed.
        loss_before: The original model's validation loss, if `loss_after` is known.
        loss_after: The exported model's validation loss, if training measured it.
        extraction_rate: The fraction of attempts that made the exported model reproduce its
            training text, if that could be measured.
        vocab_size: The number of tokens, without the unknown token.
        replaced_prefix_token_count: The length of the training excerpts that were replaced.
        is_redacted: Whether personal data was redacted before training.
        removed_token_count: The number of tokens that left the vocabulary.
        removed_secret_count: The number of private strings whose n-grams were removed.
        recited_secret_count: How many of those the exported network still completes.
        dropped_turn_count: The length of the transcript of a chat log or a play, which was removed.
    """

    path: Path
    kept_ngram_count: int
    dropped_ngram_count: int
    loss_before: float | None
    loss_after: float | None
    extraction_rate: float | None
    vocab_size: int
    replaced_prefix_token_count: int
    is_redacted: bool
    removed_token_count: int
    removed_secret_count: int
    recited_secret_count: int
    dropped_turn_count: int


def export(
    model: LanguageModel | PathLike | None = None,
    *,
    out: PathLike,
    overwrite: bool = False,
    allow_reciting: bool = False,
) -> ExportResult:
    """Save a generator without its Bloom filter, singleton n-grams, excerpts and private strings.

    Args:
        model: A generator, or its run directory or file. None selects the newest one.
        out: The file to write. Its extension, if it has one, must be .safetensors.
        overwrite: Whether to replace an existing file.
        allow_reciting: Whether to export a model that has memorized its training text.
    """
    path = Path(out)
    _validate_suffix(path)
    if not isinstance(model, LanguageModel):
        model = load_generator(model)
    if model.report.get("exported"):
        raise TextgenError(f"{model.path} is already an exported model. Share that file.")
    if model.path and path.resolve() == model.path.resolve():
        message = Message("`out` is the model's own file. Choose another path for `out`.")
        raise ParameterError(message, "out", out)
    validate_output_paths(path, overwrite=overwrite)

    secrets = find_learned_secrets(model)
    exported_model = sanitize_model(model.create_export_copy(), model, secrets)
    extraction_rate = measure_extraction_rate(exported_model, model)
    recited_secret_count = count_recited_secrets(exported_model, secrets)
    if not allow_reciting:
        _validate_extraction_rate(extraction_rate, model)
        _validate_recited_secret_count(recited_secret_count)
    try:
        write_atomically(path, exported_model.to_checkpoint().write)
    except OSError as error:
        message = Message(
            "Cannot write {path}: {cause}. Change `out`.", path=path, cause=error.strerror
        )
        raise ParameterError(message, "out", out) from None

    loss_after = exported_model.report.get("valid_loss")
    return ExportResult(
        path=path,
        kept_ngram_count=_count_ngrams(exported_model),
        dropped_ngram_count=_count_ngrams(model) - _count_ngrams(exported_model),
        loss_before=None if loss_after is None else model.report.get("valid_loss"),
        loss_after=loss_after,
        extraction_rate=extraction_rate,
        vocab_size=len(exported_model.vocabulary) - 1,
        replaced_prefix_token_count=model.prompt_prefix_token_count,
        is_redacted=not model.load_options.keep_private,
        removed_token_count=len(model.vocabulary) - len(exported_model.vocabulary),
        removed_secret_count=count_distinct_secrets(secrets),
        recited_secret_count=recited_secret_count,
        dropped_turn_count=len(model.transcript.turns) if model.transcript else 0,
    )


def _validate_suffix(path: Path) -> None:
    """Reject an extension that names another format. A version, as in "poems-1.2", is not one."""
    if path.suffix[1:2].isalpha() and path.suffix.lower() != _MODEL_SUFFIX:
        message = Message(
            "An export is a safetensors file, and cannot be written as {suffix}. "
            "Set `out={suggested_path}`.",
            suffix=path.suffix,
            suggested_path=path.with_suffix(_MODEL_SUFFIX),
        )
        raise ParameterError(message, "out", path)


def _validate_recited_secret_count(count: int) -> None:
    if count:
        raise TextgenError(
            Message(
                "This model's network has memorized {secrets}, which anyone with the file could "
                "extract. Train it again without `keep_private` or, if nothing in the text is "
                "private, set `allow_reciting=True`.",
                secrets=format_count(count, "private string{s}"),
            )
        )


def _validate_extraction_rate(extraction_rate: float | None, model: LanguageModel) -> None:
    has_short_items = model.profile.has_short_items
    max_rate = MAX_SHORT_ITEM_EXTRACTION_RATE if has_short_items else MAX_EXTRACTION_RATE
    if extraction_rate is None:
        cause = (
            "This model has probably memorized its training text, and it keeps no fingerprints "
            "with which to measure that."
        )
    elif extraction_rate > max_rate:
        cause = (
            "This model has memorized its training text: it reproduced it in "
            f"{extraction_rate:.0%} of attempts."
        )
    else:
        return
    raise TextgenError(
        Message(
            "{cause} Anyone with the file could extract the text. Train on more text or for fewer "
            "`epochs` or, if the text is not private, set `allow_reciting=True`.",
            cause=cause,
        )
    )


def _count_ngrams(model: LanguageModel) -> int:
    ngram_lm = model.predictor.ngram_lm
    return ngram_lm.ngram_count if ngram_lm else 0
