"""The generator that adapts a pretrained model."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self, cast

import numpy as np

from textgen.data.labels import Label
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.generation.resources import DecodingSettings, FluencySettings, GenerationResources
from textgen.messages import Message
from textgen.models.adapter.backbone import Backbone
from textgen.models.adapter.config import AdapterConfig
from textgen.models.adapter.inference import AdapterLM, LogitAdapter
from textgen.models.adapter.passages import EXCERPT_TOKENS
from textgen.models.adapter.tokenizer import PretrainedTokenizer, TokenIdMap
from textgen.models.interpolation import InterpolatedLM
from textgen.models.language_model import Baseline, LanguageModel
from textgen.pretrained.causal_lm import ModelRevision, PretrainedLM
from textgen.pretrained.hub import ProgressCallback
from textgen.pretrained.loading import load_pretrained_lm
from textgen.storage.schema import generator as schema
from textgen.storage.schema.pretrained import MODEL_REVISION_SCHEMA
from textgen.storage.schema.training import NETWORK_PREFIX
from textgen.storage.tensors import Tensors, extract_prefixed
from textgen.text.patterns import TRAILING_FRAGMENT_PATTERN
from textgen.text.vocabulary import REDACTION_MARK, Vocabulary
from textgen.training.events import Callback, StageEvent

if TYPE_CHECKING:
    from textgen.data.documents import Documents
    from textgen.data.in_memory import Source
    from textgen.generation.verse.forms import Form
    from textgen.generation.verse.lexicon import Lexicon
    from textgen.models.subject.words import Subject
    from textgen.models.training.options import TrainOptions
    from textgen.training.run import Run

# Scales the adapter's logit adjustments when English poems are searched. At 1, it favours the
# training text's words where they make no sense, and blind sense was about 0.5 lower.
_POEM_ADAPTER_SCALE = 0.5
_OUTPUT_WEIGHT_NAMES = ("embedding", "output_bias")


class AdapterModel(LanguageModel):
    """A frozen pretrained model with a trained logit adapter. It has no n-grams and no cache.

    The file stores only the name and hash of the pretrained model, which is loaded on first use.
    """

    decoding_settings: ClassVar[DecodingSettings] = DecodingSettings(
        max_batch_tokens=3000,  # the KV cache takes 50 to 80 KB per token
        max_beam_tokens=12_000,
        segment_beam_width=16,  # each is slower than a BiLSTM's, but more of them are good
        # In four poems, a margin of 8 would prune 16% of the prefixes and none of the 81 selected
        # lines. A margin of 6 would prune 9 of those lines.
        segment_beam_margin=8,
        widens_rhyme_search=True,
        # A rare word that the backbone predicts is a sign of coherence, and not of memorization.
        fluency=FluencySettings(
            unigram_weight=0.75,
            min_frequency=2e-5,
            max_gain=4,
            weak_gain=0.2,
            weak_gain_weight=1.5,
        ),
        # Among rhymed lines, though, a rare word is usually there only for the rhyme. In blind
        # scores of one search's stanzas, sense had a correlation of 0.47 with their
        # log-probability, and of 0.16 with their mean gain at `unigram_weight=1`.
        poem_fluency=FluencySettings(
            weight=1.5,
            unigram_weight=0.25,
            min_frequency=2e-5,
            max_gain=4,
            weak_gain_weight=0,
            keyness_weight=1,
        ),
        repetition_penalty=2.0,
        is_multithreaded=True,
    )
    suggestion_effort: ClassVar[float] = 0.2
    candidates_per_suggestion: ClassVar[int] = 2

    @property
    def neural_lm(self) -> AdapterLM:
        """The backbone together with the adapter."""
        return cast(AdapterLM, self.predictor.neural_lm)

    @property
    def backbone(self) -> Backbone:
        """The pretrained model and its prompt prefixes."""
        return self.neural_lm.backbone

    @property
    def baseline(self) -> Baseline | None:
        loss = self.report.get("base_loss")
        return None if loss is None else Baseline("base", loss)

    @property
    def base_name(self) -> str:
        return self.backbone.revision.name

    @property
    def prompt_prefix_token_count(self) -> int:
        return sum(map(len, self.backbone.prompt_prefixes))

    @property
    def prompt_prefix_text(self) -> str:
        """The text of all prompt prefixes, concatenated."""
        token_ids = np.concatenate(self.backbone.prompt_prefixes).tolist()
        return "".join(self.vocabulary.decode(token_ids))

    def load_base(self, on_event: Callback) -> None:
        self.backbone.load(_report_as_stages(on_event))

    def keras(self) -> NoReturn:
        """Raise `TextgenError`, because the backbone does not run in Keras."""
        raise _create_keras_error()

    def encode(self, prompt: str) -> NoReturn:
        """Raise `TextgenError` for any `prompt`, as `keras` does."""
        raise _create_keras_error()

    def _create_resources(
        self, predictor: InterpolatedLM, config: GenerationConfig
    ) -> GenerationResources:
        form = self.form
        is_searched = not (config.plain or config.beam)
        if not (is_searched and form and form.is_poetry and form.is_english):
            return super()._create_resources(predictor, config)
        resources = super()._create_resources(self._poem_predictor, config)
        return replace(resources, rescore_continuation=predictor.score_continuation)

    @cached_property
    def _poem_predictor(self) -> InterpolatedLM:
        """`predictor` with the adapter's output multiplied by `_POEM_ADAPTER_SCALE`."""
        weights = self.neural_lm.weights
        scaled = {name: _POEM_ADAPTER_SCALE * weights[name] for name in _OUTPUT_WEIGHT_NAMES}
        adapter = LogitAdapter(self.neural_lm.config, {**weights, **scaled})
        characters = self.neural_lm.training_characters
        neural_lm = AdapterLM(adapter, self.backbone, self.vocabulary, characters)
        return InterpolatedLM(neural_lm, None, self.predictor.config, self.profile)

    def _build_subject(self, about: str) -> Subject:
        from textgen.models.adapter.subject import build_pretrained_subject

        return build_pretrained_subject(about, self.backbone, self.token_table, self._lexicon)

    def _build_lexicon(self, form: Form) -> Lexicon:
        from textgen.generation.verse.lexicon import Lexicon

        # The backbone's word-initial tokens of three or more characters that end in lower case.
        # Its own ids are in the order of its tokenizer's merges, so frequent words come first.
        tokens = self.vocabulary.decode(self.backbone.id_map.output_ids.argsort().tolist())
        extra_words = [token[1:] for token in tokens if token[:1] == " " and token[3:].islower()]
        return Lexicon(form, extra_words, self.prompt_prefix_text)

    # Training

    @classmethod
    def load_training_documents(cls, sources: Sequence[Source], options: TrainOptions) -> Documents:
        from textgen.models.adapter.task import AdapterPreprocessor

        return AdapterPreprocessor(options).load_training_documents(sources)

    @classmethod
    def run_training(
        cls,
        sources: Sequence[Source],
        run: Run[TrainOptions],
        initial_model: Self | None,
        on_event: Callback,
    ) -> LanguageModel | None:
        from textgen.models.adapter.task import AdapterPreprocessor, AdapterTask

        pretrained_lm = _load_pretrained_lm(run.options, initial_model, on_event)
        tokenizer = PretrainedTokenizer(pretrained_lm.tokenizer_json)
        preprocessor = AdapterPreprocessor(run.options, initial_model, on_event, tokenizer)
        data = preprocessor.prepare(sources, run)
        return AdapterTask(cls, run, data, initial_model, on_event, pretrained_lm).train()

    # Saving and loading

    def _add_variant_entries(self, header: schema.GeneratorHeader, tensors: Tensors) -> None:
        backbone = self.backbone
        header["style"]["on_base"] = True
        header["base"] = schema.BackboneRecord(
            pin=MODEL_REVISION_SCHEMA.serialize(backbone.revision),
            alphabet=self.neural_lm.training_characters,
        )
        prefix_lengths = [len(prefix) for prefix in backbone.prompt_prefixes]
        tensors[schema.BACKBONE_TOKEN_IDS_TENSOR] = np.stack(backbone.id_map)
        tensors[schema.PROMPT_PREFIXES_TENSOR] = np.concatenate(backbone.prompt_prefixes)
        tensors[schema.PROMPT_PREFIX_ENDS_TENSOR] = np.cumsum(prefix_lengths)

    @classmethod
    def _deserialize_neural_lm(
        cls, header: schema.GeneratorHeader, tensors: Tensors, vocabulary: Vocabulary
    ) -> AdapterLM:
        config = AdapterConfig.from_record(header["shape"])
        weights = extract_prefixed(NETWORK_PREFIX, tensors)
        config.validate_weights(weights)

        pretrained_ids = tensors[schema.BACKBONE_TOKEN_IDS_TENSOR]
        if pretrained_ids.shape != (2, len(vocabulary)):
            raise ValueError("its base model's token ids do not match its vocabulary")
        prefix_ends = tensors[schema.PROMPT_PREFIX_ENDS_TENSOR]
        prefixes = np.split(tensors[schema.PROMPT_PREFIXES_TENSOR], prefix_ends[:-1])
        if len(prefixes) != max(1, config.label_count):
            raise ValueError("its prompt prefixes do not match its labels")

        revision = MODEL_REVISION_SCHEMA.deserialize(ModelRevision, header["base"]["pin"])
        backbone = Backbone(revision, TokenIdMap(*pretrained_ids), prefixes, config.vocab_size)
        adapter = LogitAdapter(config, weights)
        return AdapterLM(adapter, backbone, vocabulary, header["base"]["alphabet"])

    @classmethod
    def _deserialize_tokenizer(cls, record: dict[str, str]) -> PretrainedTokenizer:
        return PretrainedTokenizer.deserialize(record)

    # Exporting

    def _create_export_neural_lm(self) -> AdapterLM:
        """Replace each prompt prefix, which is verbatim training text, with generated text."""
        labels: Sequence[Label | None] = self.labels or [None]
        prefixes = [
            self._generate_prompt_prefix(label, len(prefix))
            for label, prefix in zip(labels, self.backbone.prompt_prefixes, strict=True)
        ]
        backbone = self.backbone.with_prompt_prefixes(prefixes)
        neural_lm = self.neural_lm
        return AdapterLM(
            neural_lm.adapter, backbone, self.vocabulary, neural_lm.training_characters
        )

    def _generate_prompt_prefix(self, label: Label | None, prefix_length: int) -> np.ndarray:
        """Generate about `prefix_length` tokens for `label`, under the strictest copy guard."""
        if self.profile.is_list:
            tokens_per_item = 2 * self.profile.typical_line_tokens + 2  # a generous estimate
            items = self._sample_texts(label, 1 + prefix_length // tokens_per_item, length=None)
            text = "\n".join(items) + "\n"
        else:
            length = min(EXCERPT_TOKENS, prefix_length + 1)
            samples = self._sample_texts(label, 1 + prefix_length // EXCERPT_TOKENS, length)
            excerpts = [re.sub(TRAILING_FRAGMENT_PATTERN, "", sample) for sample in samples]
            text = "\n\n".join(excerpts) + "\n\n"
        text = self._redact_generated_text(text)
        return self.token_table.encode(text).token_ids[:-1]  # `Backbone` adds the final newline

    def _redact_generated_text(self, text: str) -> str:
        """Mask private strings, including any that `text` copies from the original prefixes."""
        from textgen.data.cleaning.redaction import find_private_spans, redact_pii
        from textgen.data.report import LoadReport

        prefix_text = self.prompt_prefix_text
        for span in find_private_spans(prefix_text):
            text = text.replace(prefix_text[span.start : span.end], REDACTION_MARK)
        texts = [text]
        redact_pii(texts, LoadReport())
        return texts[0]

    def _sample_texts(self, label: Label | None, max_count: int, length: int | None) -> list[str]:
        config = GenerationConfig(
            plain=True,
            copy_length=self.profile.bloom_ngram_size + 1,
            random_seed=0,
            label=label,
            length=length,
        )
        texts = []
        with suppress(TextgenError):  # a model of a short list can run out of new items
            for sample in self.create_generator("", config).generate_samples(max_count):
                texts.append(sample.text)
        return texts


def _load_pretrained_lm(
    options: TrainOptions, initial_model: AdapterModel | None, on_event: Callback
) -> PretrainedLM:
    """Load `options.base`, which must be the backbone of `initial_model` and defaults to it."""
    from textgen.models.training.options import create_base_mismatch_error

    on_progress = _report_as_stages(on_event)
    if options.base is None:
        assert initial_model is not None
        return initial_model.backbone.load(on_progress)
    pretrained_lm = load_pretrained_lm(options.base, on_progress)
    if initial_model and initial_model.backbone.revision.sha256 != pretrained_lm.revision.sha256:
        raise create_base_mismatch_error(options)
    return pretrained_lm


def _report_as_stages(on_event: Callback) -> ProgressCallback:
    return lambda description, fraction: on_event(StageEvent(description, fraction))


def _create_keras_error() -> TextgenError:
    return TextgenError(
        Message(
            "This network reads the hidden states of a base model, so there is no Keras model of "
            "it. Use model.weights, or train without `base`."
        )
    )
