"""The `textbook` preset: a BiLSTM over left-padded prefixes, with one-hot labels."""
