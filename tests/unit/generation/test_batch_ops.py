from unittest.mock import Mock

import numpy as np

from textgen.generation.batch_ops import RecordCache, count_earlier_equal


def test_count_earlier_equal():
    assert count_earlier_equal(np.array([7, -1, 7, 7, -1, 3])).tolist() == [0, 0, 1, 2, 1, 0]


def test_record_cache_computes_each_key_once_beyond_initial_capacity():
    compute_record = Mock(side_effect=lambda key: (key / 2, key % 2 == 1))
    records = RecordCache(compute_record, half=float, is_odd=bool).look_up([*range(600), 5, 599])
    assert compute_record.call_count == 600
    assert records["half"].tolist() == [key / 2 for key in [*range(600), 5, 599]]
    assert records["is_odd"][:3].tolist() == [False, True, False]
