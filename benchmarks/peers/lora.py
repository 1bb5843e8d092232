"""`TRAIN_PATH TEST_PATH [--samples N]`: fine-tune SmolLM2-135M with LoRA, using peft.

It prints one line of JSON:

- `seconds`: from the first import to the end of training, excluding the download.
- `bits_per_character` of the test text, which follows an end-of-text token and no prompt. Each
  token is scored once, with up to 1,024 tokens of context and at least 512 if there are as many.
- `tokens/s` of `generate` for one sample, in the faster of float32 and bfloat16.
- `samples`. Each is prompted with a passage of the training text, which the sample leaves out.
"""

import argparse
import json
import math
import random
import re
import time
from pathlib import Path

START_TIME = time.perf_counter()

import peft  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from huggingface_hub import snapshot_download  # noqa: E402

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M"
BATCH_SIZE = 2
SEQUENCE_LENGTH = 256
EVALUATION_STRIDE = 512
PROMPT_CHARACTERS = 600
MAX_TOKENS_PER_LINE = 40
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
SAMPLING_OPTIONS = {"do_sample": True, "temperature": 0.8, "min_p": 0.03, "top_k": 0}


def train(model_directory, token_ids, epochs):
    """Fine-tune the model in `model_directory` on `token_ids`, and merge the LoRA weights."""
    torch.manual_seed(0)
    # The weights are published in bfloat16. Keeping that saves autocast a conversion at each step.
    dtype = torch.bfloat16 if HAS_BFLOAT16 else torch.float32
    base_model = transformers.AutoModelForCausalLM.from_pretrained(
        model_directory, dtype=dtype, use_kernels=False
    )
    lora_config = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    model = peft.get_peft_model(base_model, lora_config).train()

    sequence_count = len(token_ids) // SEQUENCE_LENGTH
    sequences = token_ids[: sequence_count * SEQUENCE_LENGTH].view(-1, SEQUENCE_LENGTH)
    batches = []
    for _ in range(epochs):
        batches += torch.randperm(sequence_count).split(BATCH_SIZE)

    trainable_weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable_weights, lr=0.001, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(batches))
    for indices in batches:
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            loss = model(sequences[indices], labels=sequences[indices], use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    return model.float().merge_and_unload().eval()  # bfloat16 would round small updates away


@torch.inference_mode()
def compute_total_bits(model, token_ids):
    """Return the negative log2-likelihood of all of `token_ids` but the first."""
    total_nats = 0.0
    for start in range(1, len(token_ids), EVALUATION_STRIDE):
        targets = token_ids[start : start + EVALUATION_STRIDE]
        inputs = token_ids[max(0, start - EVALUATION_STRIDE) : start + len(targets) - 1]
        logits = model(inputs[None], logits_to_keep=len(targets), use_cache=False).logits[0]
        total_nats += torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()
    return total_nats / math.log(2)


def generate_continuation(model, tokenizer, prompt, token_count, **generate_options):
    inputs = tokenizer(prompt, return_tensors="pt")
    output_ids = model.generate(
        **inputs,
        pad_token_id=tokenizer.eos_token_id,
        min_new_tokens=token_count,
        max_new_tokens=token_count,
        **SAMPLING_OPTIONS,
        **generate_options,
    )
    return tokenizer.decode(output_ids[0, inputs.input_ids.shape[1] :])


def time_generation(model, tokenizer, token_count=100):
    """Return the tokens per second of generating `token_count` tokens."""
    generate_continuation(model, tokenizer, "The", 5)  # warm-up
    start_time = time.perf_counter()
    generate_continuation(model, tokenizer, "The", token_count)
    return token_count / (time.perf_counter() - start_time)


def sample_prompt(text, seed):
    """Return a random passage of `text` that ends at a paragraph break, or else a line break."""
    separator = "\n\n" if "\n\n" in text else "\n"
    boundaries = [match.end() for match in re.finditer(separator, text)]
    end = random.Random(seed).choice(boundaries or [len(text)])
    return text[max(0, end - PROMPT_CHARACTERS) : end]


def generate_lines(model, tokenizer, prompt, line_count):
    """Continue `prompt` until there are `line_count` lines that are not blank."""
    prompt_length = len(tokenizer(prompt).input_ids)
    complete_pattern = re.compile(rf"(?:\s*\S.*\n){{{line_count}}}")

    def should_stop(input_ids, scores):
        generated_text = tokenizer.decode(input_ids[0, prompt_length:])
        return torch.tensor([bool(complete_pattern.match(generated_text))])

    text = generate_continuation(
        model, tokenizer, prompt, MAX_TOKENS_PER_LINE * line_count, stopping_criteria=[should_stop]
    )
    match = complete_pattern.match(text)
    return match[0] if match else text


def generate_samples(model, tokenizer, train_text, arguments):
    samples = []
    for seed in range(arguments.seed, arguments.seed + arguments.samples):
        prompt = sample_prompt(train_text, seed)
        torch.manual_seed(seed)
        if arguments.tokens:
            text = generate_continuation(model, tokenizer, prompt, arguments.tokens)
        else:
            text = generate_lines(model, tokenizer, prompt, arguments.lines)
        samples.append(text.strip())
    return samples


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train_path", type=Path)
    parser.add_argument("test_path", type=Path)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--samples", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0, help="The first sample's seed.")
    parser.add_argument("--lines", type=int, default=8, help="Lines per sample.")
    parser.add_argument("--tokens", type=int, help="Tokens per sample. It overrides --lines.")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    download_start_time = time.perf_counter()
    model_directory = snapshot_download(MODEL_NAME, allow_patterns=["*.json", "model.safetensors"])
    download_seconds = time.perf_counter() - download_start_time

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory)
    train_text = arguments.train_path.read_text("utf-8")
    train_ids = torch.tensor(tokenizer(train_text).input_ids)
    model = train(model_directory, train_ids, arguments.epochs)
    report = {"seconds": time.perf_counter() - START_TIME - download_seconds}

    test_text = arguments.test_path.read_text("utf-8")
    test_ids = torch.tensor([tokenizer.eos_token_id, *tokenizer(test_text).input_ids])
    report["bits_per_character"] = compute_total_bits(model, test_ids) / len(test_text)
    report["samples"] = generate_samples(model, tokenizer, train_text, arguments)
    dtypes = [torch.float32, torch.bfloat16] if HAS_BFLOAT16 else [torch.float32]
    report["tokens/s"] = max(time_generation(model.to(dtype), tokenizer) for dtype in dtypes)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
