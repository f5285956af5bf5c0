PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	@mkdir -p build
	$(BIN)/bayesic train examples/data/posts.csv -o build/posts.bayes
	$(BIN)/bayesic predict build/posts.bayes --text "stupid garbage" --format table
	$(BIN)/bayesic train examples/data/watermelon.csv -o build/watermelon.bayes
	$(BIN)/bayesic predict build/watermelon.bayes examples/data/watermelon.csv --keep 好瓜 --format table

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed
