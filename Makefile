PYTHON ?= python$(shell cat .python-version)
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test bench gpu-check browser

demo: .venv/.installed
	$(BIN)/textgen train corpora/irish.txt
	$(BIN)/textgen generate "Laurence went to dublin"

test: .venv/.installed-dev browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# make bench DATA=directory ROW="lyrics ptb" QUICK=1
bench: .venv/.installed-bench browser
	$(BIN)/python -m benchmarks --data $(DATA) $(addprefix --row ,$(ROW)) $(if $(QUICK),--quick)

# make gpu-check DATA=directory DEVICE=gpu
# TensorFlow's and PyTorch's cuDNN wheels overwrite each other, so TensorFlow gets its own environment.
CHECK_ENV := $(if $(DEVICE:gpu=)$(KERAS_BACKEND:tensorflow=),.venv,.venv-gpu)
gpu-check: .venv/.installed-bench $(CHECK_ENV)/.installed
	$(CHECK_ENV)/bin/python -m benchmarks.gpu_check --data $(DATA) --device $(or $(DEVICE),gpu) \
		--peer-python $(BIN)/python

.venv-gpu/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet --editable ".[gpu]"
	touch $@

# The page is tested in the system's Chromium. Without one, root installs Debian's, and anyone else
# gets Playwright's own copy.
browser: .venv/.installed-$(if $(filter bench,$(MAKECMDGOALS)),bench,dev)
	@command -v chromium || command -v chromium-browser || command -v google-chrome || \
	if [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium; \
	else \
		$(BIN)/playwright install chromium; \
	fi

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
