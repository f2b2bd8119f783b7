PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test check lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("latecast needs Python 3.11 or newer: set PYTHON." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[train,cluster,test]'
	touch $@

demo: install
	$(BIN)/latecast demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins every dependency, for all platforms. Needs uv.
lock:
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt
