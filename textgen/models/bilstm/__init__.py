"""The default generator: a BiLSTM that is trained from scratch."""
