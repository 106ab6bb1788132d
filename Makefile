# The newest Python for which TensorFlow is built.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
FLAGS ?= --env BreakoutNoFrameskip-v4 --feat_learning idf
INSTALL := $(BIN)/pip install --quiet -r requirements.txt -c constraints.txt
PINS := .python-version pyproject.toml requirements.txt constraints.txt

# What this machine allows. `make install GPU= PAPER=` leaves both out.
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU ' && echo yes)
PAPER := $(shell echo 'int main() { return !zlibVersion(); }' | \
  $(CXX) -x c++ -include zlib.h - -lz -o /dev/null 2>/dev/null && echo yes)

.PHONY: train install paper extras gpu test test-slow test-cuda test-trainers lint figures speed

train: install
	$(BIN)/python run.py $(FLAGS)

install: $(VENV)/.base $(if $(GPU),gpu) $(if $(PAPER),$(VENV)/paper.log)
	@test -f $(VENV)/.gpu || echo "Left out CUDA's libraries, $(WHY_NO_GPU). 'make gpu' adds them."
	@test -f $(VENV)/.paper || echo "Left out the paper's emulator, $(WHY_NO_PAPER)." \
	  "Without it, most games' frames are not the paper's. 'make paper' adds it."

WHY_NO_GPU := which are for an NVIDIA GPU that nvidia-smi lists
WHY_NO_PAPER := $(if $(PAPER),whose build failed: see $(VENV)/paper.log,which needs a C++ \
  compiler and zlib's headers (on Debian: g++ zlib1g-dev))

paper: $(VENV)/.paper
gpu: $(VENV)/.gpu
extras: paper $(addprefix $(VENV)/.,mpi retro maze minigrid envpool control wandb)

test: install $(addprefix $(VENV)/.,test mpi minigrid)
	$(BIN)/pytest -n 2
	$(if $(GPU),$(BIN)/pytest --device gpu)

test-slow: $(VENV)/.test extras
	$(BIN)/pytest -n 2 -m slow

# In an environment of its own, since the other tests are of a machine without these libraries.
test-cuda:
	$(MAKE) VENV=$(VENV)-cuda gpu $(VENV)-cuda/.test
	$(VENV)-cuda/bin/pytest -n 2 -m cuda

# Likewise, since PyTorch brings another CUDA's.
test-trainers:
	$(MAKE) VENV=$(VENV)-sb3 $(addprefix $(VENV)-sb3/.,sb3 minigrid test)
	$(VENV)-sb3/bin/pytest -n 2 -m trainers

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Our side of the table in docs/speed.md.
GAMES := Breakout Pong Qbert MontezumaRevenge SpaceInvaders Seaquest Riverraid BeamRider
GRID := MiniGrid-DoorKey-8x8-v0
SMALL := --nsteps_per_seg 128 --nepochs 4 --nminibatches 4 --updates 60
speed: install $(VENV)/.minigrid
	@for game in $(GAMES); do \
	  printf '%s: ' $$game; $(BIN)/curiosity bench --brief --json --env $${game}NoFrameskip-v4 \
	    --feat_learning idf --envs_per_process 32 || exit; \
	done
	@for env in CartPole-v1 '$(GRID) --read_as vector' $(GRID); do \
	  for flag in method=none feat_learning=idf method=rnd method=disagreement; do \
	    printf '%s --%s: ' "$$env" $$flag; \
	    $(BIN)/curiosity bench --brief --json --env $$env --$$flag $(SMALL) || exit; \
	  done; \
	done
	@for envs in 4 256; do \
	  printf 'CartPole-v1, %s environments: ' $$envs; $(BIN)/curiosity bench --brief --json \
	    --env CartPole-v1 --method none --envs_per_process $$envs $(SMALL) || exit; \
	done

THEIRS := --label "curves (2018 program)" "The 2018 program"
figures: install
	for column in eprew opt_dyn_loss opt_ent rew_mean; do \
	  $(BIN)/curiosity plot docs/results/small tests/data/curves --env Breakout \
	    --column $$column --last 50 $(THEIRS) --out docs/images/small-$$column.png || exit; \
	done
	$(BIN)/curiosity plot docs/results/small docs/results/bfloat16 tests/data/curves --env Breakout \
	  --column eprew --last 50 $(THEIRS) --out docs/images/small-bfloat16.png
	$(BIN)/curiosity plot docs/results/paper --paper --smooth 0.2 --out docs/images/paper.png
	$(BIN)/curiosity plot docs/results/mazes --smooth 0.02 --out docs/images/mazes.png

$(VENV)/.base: $(PINS)
	@command -v $(PYTHON) > /dev/null || { echo "There is no $(PYTHON). TensorFlow needs Python" \
	  "$(VERSION): install that, or name it with 'make PYTHON=path/to/python'."; exit 1; }
	@test ! -d $(VENV)/lib || test -d $(VENV)/lib/python$(VERSION) || \
	  { echo "$(VENV) is of another Python than $(VERSION). Delete it, or move it."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

# CMake 4 needs the variable to accept atari-py's old CMakeLists.txt. The wheel's own `cmake`
# command is a Python script, which fails inside pip's isolated build, so PATH gets the binary.
$(VENV)/.paper: $(VENV)/.base
	$(BIN)/pip install --quiet --upgrade -c constraints.txt --target $(VENV)/tools cmake
	PATH="$$(cd $(VENV) && pwd)/tools/cmake/data/bin:$$PATH" CMAKE_POLICY_VERSION_MINIMUM=3.5 \
	  $(INSTALL) -e '.[paper]'
	touch $@

# One try, whose failure stops nothing.
$(VENV)/paper.log: $(VENV)/.base
	@echo "Building the paper's emulator, which takes a few minutes."
	@$(MAKE) paper > $@.part 2>&1; mv $@.part $@

# Any other extra.
$(VENV)/.%: $(VENV)/.base
	$(INSTALL) -e '.[$*]'
	touch $@
