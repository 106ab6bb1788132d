PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLAGS ?= --env BreakoutNoFrameskip-v4 --feat_learning idf
INSTALL := $(BIN)/pip install --quiet -r requirements.txt -c constraints.txt
PINS := pyproject.toml requirements.txt constraints.txt

.PHONY: train install paper extras gpu test test-slow lint figures

train: install
	$(BIN)/python run.py $(FLAGS)

install: $(VENV)/.base
paper: $(VENV)/.paper
gpu: $(VENV)/.gpu
extras: paper $(VENV)/.mpi $(VENV)/.retro $(VENV)/.maze $(VENV)/.control $(VENV)/.wandb

test: $(VENV)/.test $(VENV)/.mpi
	$(BIN)/pytest -n 2

test-slow: $(VENV)/.test extras
	$(BIN)/pytest -n 2 -m slow

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

figures: install
	for column in eprew opt_dyn_loss opt_ent rew_mean; do \
	  $(BIN)/curiosity plot docs/results/small tests/data/curves --env Breakout \
	    --column $$column --last 50 --out docs/images/small-$$column.png || exit; \
	done
	$(BIN)/curiosity plot docs/results/small docs/results/bfloat16 tests/data/curves --env Breakout \
	  --column eprew --last 50 --out docs/images/small-bfloat16.png
	$(BIN)/curiosity plot docs/results/paper --paper --smooth 0.2 --out docs/images/paper.png

$(VENV)/.base: $(PINS)
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

# Any extra. CMake 4 needs the variable to accept atari-py's old CMakeLists.txt.
$(VENV)/.%: $(VENV)/.base
	CMAKE_POLICY_VERSION_MINIMUM=3.5 $(INSTALL) -e '.[$*]'
	touch $@
