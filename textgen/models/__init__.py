"""Language models.

`language_model.LanguageModel` is the public interface. Each variant subclasses it in a package of
its own (`bilstm`, `textbook`, `adapter`), and only `variants` chooses between them. A variant's
package has these modules:

    config.py     its dimensions and initial weights
    network.py    its Keras network, for training
    inference.py  the same network in NumPy, so that generating never imports Keras
    task.py       its preprocessing, hyperparameters and batches
    model.py      the subclass, which loads, saves, trains and exports it
"""
