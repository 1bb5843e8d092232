"""A BiLSTM that adjusts the logits of a frozen pretrained model, which `base` names."""
