PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check format

demo: $(VENV)/.base
	$(BIN)/edge-ne demo

# Most tests wait on a broker or a clock, so there are more workers than cores.
# Many start a process, which would compile its imports again wherever bytecode is turned off.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 4 --dist worksteal

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e '.[cpu]'
	touch $@

# Compiling all of torch takes a minute, and little of it is ever imported.
$(VENV)/.dev: $(VENV)/.base constraints.txt
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[cluster,cpu,parquet,plot,train,dev]'
	touch $@
