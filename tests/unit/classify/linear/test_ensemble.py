import numpy as np

from textgen.classify.linear.ensemble import BlendSelector, Ensemble, fit_stacked_blend


def test_held_out_accuracy_of_uninformative_members_is_chance():
    rng = np.random.default_rng(0)
    fitted_accuracies = []
    held_out_accuracies = []
    for _ in range(60):
        targets = rng.integers(2, size=20)
        ensembles = [
            Ensemble(
                vocabulary=None,
                idf=None,
                ngram_members=[],
                embedding_members=[],
                validation_logits=rng.standard_normal((2, 20, 2)),
                fit_blend=fit_stacked_blend,
            )
            for _ in range(3)
        ]
        selector = BlendSelector(ensembles, targets, np.arange(20), np.bincount(targets))
        ensemble, blend = selector.select_blend()
        _, fitted_classes = blend.predict(ensemble.validation_logits)
        _, held_out_classes = selector.predict_held_out(ensemble, blend)
        fitted_accuracies.append(np.mean(fitted_classes == targets))
        held_out_accuracies.append(np.mean(held_out_classes == targets))
    assert np.mean(fitted_accuracies) > 0.6
    assert abs(np.mean(held_out_accuracies) - 0.5) < 0.04
