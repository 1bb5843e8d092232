"""The keys of a model file. They are a public format: changing one needs a migration."""

FORMAT_VERSION = 2

# The values of `Checkpoint.kind`.
GENERATOR = "generator"
CLASSIFIER = "classifier"
