"""Frozen pretrained models, downloaded from the Hugging Face Hub and run on ONNX Runtime.

There are two kinds: a causal language model under a generator (`base`), and a sentence encoder in
a classifier (`encoder`). Neither needs PyTorch: `architectures` builds their ONNX graphs.
"""
