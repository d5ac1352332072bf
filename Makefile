PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: run test lint lock bench drill

run: .venv/.run
	$(BIN)/crawlme serve $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	data=$$(mktemp -d) && trap 'rm -rf "$$data"' EXIT && export CRAWLME_DATA_DIR="$$data" && \
		$(BIN)/mypy && $(BIN)/lint-imports && $(BIN)/crawlme makemigrations --check --dry-run

bench: .venv/.bench
	scripts/with-stores $(BIN)/python -m benchmarks $(ARGS)

drill: .venv/.dev
	$(BIN)/python -m tests.drill $(ARGS)

# Needs uv. Pins already in the lock files are kept.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra dev -c requirements.lock -o requirements-dev.lock

$(BIN)/pip:
	scripts/make-venv $(PYTHON) .venv

.venv/.run: pyproject.toml requirements.lock | $(BIN)/pip
	$(PIP) -r requirements.lock
	$(PIP) --no-deps --editable .
	touch $@

.venv/.dev: requirements-dev.lock .venv/.run
	$(PIP) -r requirements-dev.lock
	touch $@

.venv/.bench: benchmarks/requirements.txt .venv/.dev
	$(PIP) -r benchmarks/requirements.txt -c requirements-dev.lock
	touch $@
