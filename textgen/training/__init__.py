"""Training for every kind of model.

`run` opens a run and resumes it, `trainer` is the loop, `task` is what the loop needs from a model,
and `backends` computes one step. Importing `network`, `optimizers`, `tensorflow_kernels` or a
module in `backends` imports Keras, so call `backends.initialize_device` first.
"""
