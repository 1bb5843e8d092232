"""Converting the parts that all variants share to and from the records of a generator's file."""

import json
from typing import TYPE_CHECKING, Any

from textgen.data.options import ColumnNames, LoadOptions, LoadPolicy
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.profile import CorpusProfile
from textgen.models.interpolation import InterpolationConfig
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.storage.schema import generator as schema
from textgen.storage.tensors import Tensors, add_prefix, extract_prefixed

if TYPE_CHECKING:
    from textgen.generation.verse.forms import Form


def serialize_profile(profile: CorpusProfile) -> schema.ProfileRecord:
    """Return the record for `profile`."""
    record = schema.ProfileRecord(
        lines=profile.is_list,
        level=profile.level,
        spaced=profile.has_word_spaces,
        on_base=False,  # `AdapterModel` overwrites this
        line_tokens=profile.typical_line_tokens,
        labels=dict(profile.label_fractions),
        label_values=dict(profile.label_values),
    )
    if profile.is_conversation:
        record["conversation"] = True
    return record


def deserialize_profile(record: schema.ProfileRecord) -> CorpusProfile:
    """Return the profile that `record` describes."""
    return CorpusProfile(
        is_list=record["lines"],
        is_conversation=record["conversation"],
        level=record["level"],
        has_word_spaces=record["spaced"],
        typical_line_tokens=record["line_tokens"],
        label_fractions=record["labels"],
        label_values=record["label_values"],
    )


def serialize_load_options(options: LoadOptions) -> schema.LoadRecord:
    """Return the record for those `options` that a model keeps."""
    return schema.LoadRecord(
        raw=options.raw,
        keep_private=options.keep_private,
        as_format_1=options.policy != LoadPolicy(),
        usual_columns=list(options.default_columns),
    )


def deserialize_load_options(record: schema.LoadRecord) -> LoadOptions:
    """Return the options that `record` describes."""
    return LoadOptions(
        raw=record["raw"],
        keep_private=record["keep_private"],
        default_columns=ColumnNames(*record["usual_columns"]),
        policy=LoadPolicy(**record.get("policy", {})),
    )


def serialize_form(form: Form) -> str:
    """Return `form` as JSON text."""
    return json.dumps(
        schema.FORM_SCHEMA.serialize(form),
        default=schema.STANZA_SCHEMA.serialize,
        ensure_ascii=False,
        separators=(",", ":"),
    )


def deserialize_form(form_json: str) -> Form:
    """Return the form that `form_json` describes."""
    from textgen.generation.verse.forms import Form, Stanza

    record = json.loads(form_json)
    record["stanzas"] = [
        schema.STANZA_SCHEMA.deserialize(Stanza, stanza) for stanza in record["stanzas"]
    ]
    return schema.FORM_SCHEMA.deserialize(Form, record)


def deserialize_interpolation(record: dict[str, Any]) -> InterpolationConfig:
    """Return the interpolation weights that `record` holds."""
    return schema.INTERPOLATION_SCHEMA.deserialize(InterpolationConfig, record)


def add_ngram_lm(
    header: schema.GeneratorHeader, tensors: Tensors, ngram_lm: KneserNeyLM | None
) -> None:
    """Add `ngram_lm` to a file's `header` and `tensors`."""
    if ngram_lm is None:
        header["ngrams"] = {}
        return
    header["ngrams"] = schema.NGRAM_SCHEMA.serialize(ngram_lm)
    arrays = schema.NGRAM_TENSOR_SCHEMA.serialize(ngram_lm)
    tensors.update(add_prefix(schema.NGRAM_PREFIX, arrays))


def deserialize_ngram_lm(header: schema.GeneratorHeader, tensors: Tensors) -> KneserNeyLM | None:
    """Return the n-gram model in a file's `header` and `tensors`, if there is one."""
    if not header["ngrams"]:
        return None
    saved_arrays = extract_prefixed(schema.NGRAM_PREFIX, tensors)
    arrays: Tensors = schema.NGRAM_TENSOR_SCHEMA.deserialize(dict, saved_arrays)
    return schema.NGRAM_SCHEMA.deserialize(KneserNeyLM, header["ngrams"], **arrays)


def add_bloom_filter(
    header: schema.GeneratorHeader, tensors: Tensors, bloom_filter: NGramBloomFilter | None
) -> None:
    """Add `bloom_filter` to a file's `header` and `tensors`."""
    if bloom_filter is None:
        header["fingerprints"] = {}
        return
    header["fingerprints"] = schema.BLOOM_FILTER_SCHEMA.serialize(bloom_filter)
    arrays = schema.BLOOM_FILTER_TENSOR_SCHEMA.serialize(bloom_filter)
    tensors.update(add_prefix(schema.BLOOM_FILTER_PREFIX, arrays))


def deserialize_bloom_filter(
    header: schema.GeneratorHeader, tensors: Tensors
) -> NGramBloomFilter | None:
    """Return the Bloom filter in a file's `header` and `tensors`, if there is one."""
    record = header["fingerprints"]
    if not record:
        return None
    saved_arrays = extract_prefixed(schema.BLOOM_FILTER_PREFIX, tensors)
    arrays: Tensors = schema.BLOOM_FILTER_TENSOR_SCHEMA.deserialize(dict, saved_arrays)
    return schema.BLOOM_FILTER_SCHEMA.deserialize(NGramBloomFilter, record, **arrays)
