import numpy as np
import pytest

from textgen.classify.dataset import Dataset

UNIQUE_ROW_COUNT = 101
DUPLICATED_ROW = 7


@pytest.fixture
def dataset():
    """Classes of 80, 20 and 1 unique texts, followed by three copies of one text."""
    group_ids = [*range(UNIQUE_ROW_COUNT), *[DUPLICATED_ROW] * 3]
    return Dataset(
        texts=list(map(str, group_ids)),
        targets=np.array([0] * 80 + [1] * 20 + [2] + [0] * 3),
        labels=["a", "b", "rare"],
        group_ids=np.array(group_ids),
        row_numbers=np.arange(len(group_ids)) + 1,
        load_record={},
    )


@pytest.fixture
def fold_masks(dataset):
    return dataset.build_fold_masks(seed=0, fraction=0.2, max_folds=5)


def test_folds_are_disjoint(fold_masks):
    assert np.sum(fold_masks, axis=0).max() == 1


def test_folds_are_stratified(dataset, fold_masks):
    rows = np.flatnonzero(fold_masks[0][:UNIQUE_ROW_COUNT])
    assert np.bincount(dataset.targets[rows], minlength=3).tolist() == [16, 4, 0]


def test_duplicates_are_in_the_same_fold(fold_masks):
    for mask in fold_masks:
        assert mask[UNIQUE_ROW_COUNT:].tolist() == [mask[DUPLICATED_ROW]] * 3


def test_a_stratified_sample_keeps_every_class(dataset):
    sample = dataset.sample_stratified(seed=0, fraction=0.001)
    assert set(sample.targets) == {0, 1, 2}


def test_a_partition_is_stratified_and_keeps_duplicates_together(dataset):
    masks = dataset.partition_rows(seed=0, fold_count=5)
    assert np.sum(masks, axis=0).tolist() == [1] * len(dataset)
    for mask in masks:
        unique_rows = np.flatnonzero(mask[:UNIQUE_ROW_COUNT])
        assert np.bincount(dataset.targets[unique_rows]).tolist()[:2] == [16, 4]
        assert mask[UNIQUE_ROW_COUNT:].tolist() == [mask[DUPLICATED_ROW]] * 3
