"""llama.cpp on the same model as `--base small`, in its 8-bit format Q8_0.

Its programs must be on PATH. `conda install -c conda-forge llama.cpp` provides them, but its build
9222 for x86-64 has no AVX2 code and is several times slower than a native one. For a fair
comparison, build llama.cpp from source, and check the CPU features that the benchmark prints.
"""

import json
import math
import re
import shutil
import subprocess

import gguf
import numpy as np

from textgen.parallel import get_core_count
from textgen.pretrained.hub import CONFIG_NAME, TOKENIZER_NAME, ModelRepository
from textgen.pretrained.weights import WeightsReader, get_weight_files

_ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
_QUANTIZATION = gguf.GGMLQuantizationType.Q8_0
_PRE_TOKENIZER = "smollm"
_HEAD_COUNT_KEY_BY_PROJECTION = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def convert_to_gguf(revision, output_path):
    """Write the SmolLM2 model that the `ModelRevision` `revision` identifies to `output_path`."""
    repository = ModelRepository(
        name=revision.name, is_local=False, role="base", commit_hash=revision.commit_hash
    )
    config = repository.read_json(CONFIG_NAME)
    writer = gguf.GGUFWriter(output_path, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    _add_config(writer, config)
    _add_tokenizer(writer, repository.read_json(TOKENIZER_NAME))
    _add_weights(writer, config, WeightsReader(get_weight_files(repository)))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure_loss(model_path, text_path, window_length, window_count):
    """Score the second halves of the first windows of the file `text_path`.

    Returns:
        The mean loss, and the CPU features that this build of llama.cpp uses.
    """
    arguments = ["--file", text_path, "--ctx-size", window_length, "--chunks", window_count]
    arguments += ["--batch-size", window_length]
    result = _run_program("llama-perplexity", model_path, *arguments)
    output = result.stdout + result.stderr
    perplexity = float(re.search(r"PPL = ([\d.]+)", output)[1])
    features = re.findall(r"(\w+) = 1 ", re.search(r"system_info: .*CPU : (.*)", output)[1])
    return math.log(perplexity), ",".join(features)


def measure_decoding_rate(model_path, prompt_length, step_count, batch_size, flash_attention):
    """Return the tokens per second of `batch_size` rows that share a prompt, with no sampling."""
    arguments = ["-npp", prompt_length, "-ntg", step_count, "-npl", batch_size]
    arguments += ["-pps", "--kv-unified", "--ctx-size", prompt_length + batch_size * step_count]
    arguments += ["--flash-attn", "on" if flash_attention else "off", "--output-format", "jsonl"]
    output = _run_program("llama-batched-bench", model_path, *arguments).stdout
    return json.loads(re.search(r"\{.*\}", output)[0])["speed_tg"]


def _run_program(name, model_path, *arguments):
    if not shutil.which(name):
        raise RuntimeError(f"{name} is not on PATH. Run: conda install -c conda-forge llama.cpp")
    command = [name, "--model", model_path, "--threads", get_core_count(), *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


def _add_config(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_tokenizer(writer, tokenizer):
    id_by_token = tokenizer["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE
    writer.add_tokenizer_pre(_PRE_TOKENIZER)
    writer.add_token_list(sorted(id_by_token, key=id_by_token.get))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def _add_weights(writer, config, weights):
    name_map = gguf.get_tensor_name_map(_ARCHITECTURE, config["num_hidden_layers"])
    for name in weights.names:
        tensor = weights[name]
        gguf_name = name_map.get_name(name, try_suffixes=[".weight"])
        if head_count_key := _HEAD_COUNT_KEY_BY_PROJECTION.get(name.split(".")[-2]):
            tensor = _interleave_rotary_pairs(tensor, config[head_count_key])
        if tensor.ndim == 1:
            writer.add_tensor(gguf_name, tensor)
        else:
            quantized = gguf.quantize(tensor, _QUANTIZATION)
            writer.add_tensor(gguf_name, quantized, raw_dtype=_QUANTIZATION)


def _interleave_rotary_pairs(weight, head_count):
    """Make the rows of each rotary pair adjacent. In transformers they are half a head apart."""
    heads = weight.reshape(head_count, -1, weight.shape[1])
    return np.stack(np.split(heads, 2, axis=1), axis=2).reshape(weight.shape)
