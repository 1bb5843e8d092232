"""Record the outputs of transformers that tests compare textgen.pretrained with.

It needs the bench extra: python -m tests.support.record_pretrained
"""

import tempfile

import numpy as np

from tests.support.files import VERSE_TEXT
from tests.support.tiny_base import (
    RECORDED_DIRECTORY,
    TINY_BASE_CONFIG,
    TINY_TOKENIZER_PATH,
    write_tiny_base,
)
from tests.support.tiny_encoder import write_tiny_encoder
from textgen.pretrained.loading import REVISION_BY_ALIAS

BASE_OUTPUTS_PATH = RECORDED_DIRECTORY / "bases.npz"
ENCODER_OUTPUTS_PATH = RECORDED_DIRECTORY / "encoders.npz"

SENTENCE = "The old man walked down to the harbour in 1922, and looked out over the cold grey sea."

INPUT_IDS = np.arange(300) ** 2 % 997
RECORDED_POSITIONS = [0, 1, 40, 127, 128, 255, 256, 299]  # on both sides of prefill chunk limits
LOGIT_STRIDE = 10  # every tenth logit is recorded
TINY_BASE_OVERRIDES = {
    "tied": {},
    "untied": {"tie_word_embeddings": False, "num_hidden_layers": 7, "num_key_value_heads": 4},
    "biases": {"attention_bias": True, "mlp_bias": True},
    # Of the 8 rotary frequencies, one is unchanged, one is interpolated and the rest are slowed.
    "llama3": {
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        }
    },
    "qwen2": {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]},
    "qwen3": {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"], "head_dim": 32},
    "shards": {"shard_count": 3, "seed": 1},
}
_EXPECTED_OUTPUT_LAYERS = {3: [1, 2, 3], 7: [1, 2, 4, 5, 7]}  # by the number of layers

E5_NAME = "intfloat/e5-small-v2"
# The tiny encoders truncate the last text.
ENCODER_TEXTS = [SENTENCE, "A cat sleeps.", "Taxes rose", "", SENTENCE * 3]
_POOLING_FLAGS = [
    "pooling_mode_weightedmean_tokens",
    "pooling_mode_mean_sqrt_len_tokens",
    "pooling_mode_lasttoken",
    "pooling_mode_max_tokens",
    "pooling_mode_cls_token",
]
# The arguments of `write_tiny_encoder`, by the key of the recorded array.
TINY_ENCODER_OPTIONS = {
    "bare, with old names": {"use_legacy_names": True},
    "distilbert": {"model_type": "distilbert", "use_legacy_names": True},
    "mpnet": {"model_type": "mpnet", "pooling_config": {"pooling_mode": ["max", "mean"]}},
    "roberta": {"model_type": "roberta", "pooling_config": {"pooling_mode": "cls"}},
    "xlm-roberta": {"model_type": "xlm-roberta"},
    "every pooling": {"pooling_config": dict.fromkeys(_POOLING_FLAGS, True)},
    "dense": {
        "pooling_config": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "dense_activations": [
            "torch.nn.modules.activation.Tanh",
            "torch.nn.modules.linear.Identity",
        ],
    },
    "prefix, case and limit": {
        "pooling_config": {"pooling_mode_mean_tokens": True},
        "prompt_config": {
            "prompts": {"query": "ask: ", "own": "sort: "},
            "default_prompt_name": "own",
        },
        "transformer_config": {"max_seq_length": 30, "do_lower_case": True},
    },
}

_SMOLLM2_SPECIAL_TOKENS = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<repo_name>",
    "<reponame>",
    "<file_sep>",
    "<filename>",
    "<gh_stars>",
    "<issue_start>",
    "<issue_comment>",
    "<issue_closed>",
    "<jupyter_start>",
    "<jupyter_text>",
    "<jupyter_code>",
    "<jupyter_output>",
    "<jupyter_script>",
    "<empty_output>",
]


def measure_embedding_error(actual, expected):
    """Return the largest row error of `actual`, relative to the spread of `expected`'s rows."""
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected, axis=1).max() / expected.var(axis=0).sum() ** 0.5


def record_tokenizer():
    """Train the tiny base model's tokenizer. It is stored because tokenizers 1.0 cannot train."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Digits(individual_digits=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=TINY_BASE_CONFIG["vocab_size"],
        special_tokens=_SMOLLM2_SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([VERSE_TEXT], trainer)
    TINY_TOKENIZER_PATH.write_text(tokenizer.to_str() + "\n", "utf-8")


def record_encoders():
    import torch
    from sentence_transformers import SentenceTransformer

    def encode(name_or_path, **encode_options):
        model = SentenceTransformer(name_or_path, model_kwargs={"dtype": torch.float32}).float()
        return model.encode(ENCODER_TEXTS, normalize_embeddings=True, **encode_options)

    arrays = {"e5": encode(E5_NAME, prompt="query: ")}
    for name, options in TINY_ENCODER_OPTIONS.items():
        with tempfile.TemporaryDirectory() as directory:
            arrays[name] = encode(write_tiny_encoder(directory, **options))
    np.savez(ENCODER_OUTPUTS_PATH, **arrays)


def record_bases():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    def run_model(name_or_path, input_ids):
        model = AutoModelForCausalLM.from_pretrained(name_or_path, dtype=torch.float32)
        model.requires_grad_(False)
        return model(torch.tensor(input_ids)[None], output_hidden_states=True)

    arrays = {}
    for name, overrides in TINY_BASE_OVERRIDES.items():
        with tempfile.TemporaryDirectory() as directory:
            output = run_model(write_tiny_base(directory, **overrides), INPUT_IDS)
        hidden_states = [
            output.hidden_states[layer][0, RECORDED_POSITIONS]
            for layer in _EXPECTED_OUTPUT_LAYERS[len(output.hidden_states) - 1]
        ]
        arrays[f"{name}.hidden"] = np.stack(hidden_states, axis=1)
        arrays[f"{name}.logits"] = output.logits[0, RECORDED_POSITIONS, ::LOGIT_STRIDE].numpy()

    small_name = REVISION_BY_ALIAS["small"].name
    input_ids = AutoTokenizer.from_pretrained(small_name)(SENTENCE).input_ids
    log_probabilities = run_model(small_name, input_ids).logits[0].log_softmax(1)
    arrays["small.ids"] = np.array(input_ids)
    arrays["small.scores"] = log_probabilities[range(len(input_ids) - 1), input_ids[1:]].numpy()
    np.savez(BASE_OUTPUTS_PATH, **arrays)


if __name__ == "__main__":
    record_tokenizer()
    record_bases()
    record_encoders()
