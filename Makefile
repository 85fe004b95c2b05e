PYTHON ?= python3
BIN = .venv/bin
READY = .venv/.ready

.PHONY: app test lint

app: $(READY)
	$(BIN)/popsynth app

test: $(READY)-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "popsynth needs Python 3.11 or later. Name one, as in: make app PYTHON=python3.12" or 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

$(READY)-dev: $(READY) requirements-dev.txt
	$(BIN)/python -m pip install --quiet -r requirements.txt -r requirements-dev.txt
	touch $@
