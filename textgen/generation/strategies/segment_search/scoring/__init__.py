"""The score of a segment, which is updated after each token so that a search can prune with it.

It has six terms, all in nats:

- fluency: how much more probable each word is in its context than in the training text;
- metre: the log-probability of the stresses;
- diction: against words that the training text lacks, and for its typical ones and the subject's;
- repetition: words and phrases that the sample, its alternatives or the prompt prefix have used;
- ending: the log-probability of ending there, and whether later lines can rhyme;
- length: the distance from the planned number of words.
"""
