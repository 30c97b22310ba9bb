PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
KAFKA_PORT ?= 9092
JOBS ?= 4
BIN := .venv/bin
BENCH := .venv-bench/bin
# As pip does. Where Python may not write bytecode, every start would otherwise take twice as long.
export UV_COMPILE_BYTECODE := 1

.PHONY: demo test quick lint broker bench train lock

demo: .venv/.runtime
	$(BIN)/shoal demo $(ARGS)

# Tests on Kafka mostly wait, so they run in more processes than there are cores. Each process has
# its own broker. The kernels compile first, so that they do so only once.
test: .venv/.dev
	$(BIN)/python -m compileall -q schemas engine workers
	$(BIN)/python deploy/compile_kernels.py
	$(BIN)/pytest -n $(JOBS) $(ARGS)

quick: .venv/.dev
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker:
	@exec $(PYTHON) deploy/broker.py $(KAFKA_PORT)

# DATA names a folder with the public sets, and ONLY some of the benchmarks.
bench: .venv-bench/.peers
	$(BENCH)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

# Rewrites the cluster rule and the entity prior that ship, from seeds. It needs about 10 GB of temporary files.
train: .venv/.runtime
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --group train
	$(BIN)/python -m training.clusters.train
	$(BIN)/python -m training.entities.train

lock: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --group dev --group train --universal --upgrade \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate --quiet --output-file requirements.lock

# The lock file pins versions; what is installed is what pyproject.toml asks for.
.venv/.runtime: pyproject.toml requirements.lock .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --group dev
	touch $@

.venv-bench/.peers: .venv/.runtime benchmarks/requirements.txt
	$(PYTHON) -m venv --clear .venv-bench
	$(BIN)/uv pip install --quiet --python $(BENCH)/python --editable '.[plot]' \
		--requirement benchmarks/requirements.txt --override benchmarks/overrides.txt
	touch $@
