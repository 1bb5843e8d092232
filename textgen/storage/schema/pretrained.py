"""The saved keys that describe a pretrained model, in generator and classifier files."""

from textgen.records import RecordSchema

# A generator's header["base"]["pin"].
MODEL_REVISION_SCHEMA = RecordSchema(name="name", revision="commit_hash", sha256="sha256")

# A classifier's header["encoder"].
ENCODER_CONFIG_SCHEMA = RecordSchema(
    layers="num_hidden_layers",
    heads="num_attention_heads",
    epsilon="layer_norm_eps",
    tokens="max_seq_length",
    prefix="prompt",
    lower_case="do_lower_case",
    pooling="pooling_modes",
    dense="dense_activations",
    name="name",
    tokenizer="tokenizer_json",
    in_8_bits="use_int8",
)

# The tensors under "encoder/" that standardize its embeddings.
ENCODER_MEAN_TENSOR = "centre"
ENCODER_SCALE_TENSOR = "spread"
