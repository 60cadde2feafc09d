PYTHON ?= python3
BIN := .venv/bin

# The tests start many Python processes, and each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/.core
	$(BIN)/sqlslice demo
	@echo 'To have `sqlslice` in this shell, run: . $(BIN)/activate'

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[report]'
	touch $@

$(BIN)/uv: | $(BIN)/python
	$(BIN)/pip install -q uv

# uv installs these packages several times as fast as pip. It is given pip's index, which it does not look up.
.venv/.dev: pyproject.toml | $(BIN)/uv
	UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$${PIP_INDEX_URL:-$$($(BIN)/pip config get global.index-url 2>/dev/null)}}" \
		$(BIN)/uv pip install -q --system-certs -p $(BIN)/python -e '.[dev]'
	touch $@
