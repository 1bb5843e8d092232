"""Replies: generating one speaker's next turn in a conversation, with any model variant."""
