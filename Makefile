# Forwards to `submission-kit`, and sets up .venv on first use.
#   make run RUN=cp19 [DATA=folder] [ARGS="--seed 1"]
#   make score RUN=cp19 [DATA=folder]
#   make submission RUN=cp19 [DATA=folder] [EDITION=2021]

# TensorFlow has no build for a later Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Where the driver lists an NVIDIA card, TensorFlow's CUDA libraries come too. CUDA=no declines them.
CUDA ?= $(shell nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU' && echo yes)
CUDA_LIBRARIES := $(if $(filter yes,$(CUDA)),$(VENV)/installed-cuda)

RUN ?= cp19
# Paths go through the environment, so that the shell takes them as text.
export KIT_DATA := $(value DATA)
export KIT_EDITION := $(value EDITION)
# Only the demo may go on without members whose weights cannot be fetched.
CHOICE = $(RUN) $(if $(KIT_DATA),--data "$$KIT_DATA",--data demo --skip-unreachable) $(ARGS)

.PHONY: run score submission install test test-slow lint bench

run: $(VENV)/installed $(CUDA_LIBRARIES)
	@$(BIN)/submission-kit run $(CHOICE)

score: $(VENV)/installed $(CUDA_LIBRARIES)
	@$(BIN)/submission-kit result $(CHOICE)

submission: $(VENV)/installed $(CUDA_LIBRARIES)
	@$(BIN)/submission-kit submission $(CHOICE) $(if $(KIT_EDITION),--edition "$$KIT_EDITION")

install: $(VENV)/installed-extras $(CUDA_LIBRARIES)

# With a process on each core, BLAS's own threads would only wait for one another.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 $(ARGS)

test-slow: install
	@$(INSTALL) '.[test-slow]'
	$(BIN)/pytest -m slow $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python$(PYTHON_VERSION):
	@test ! -e $(VENV)/pyvenv.cfg || { echo "$(VENV) was made with another Python. Delete it," \
		"and make sets it up with $(PYTHON_VERSION)." >&2; exit 1; }
	@$(PYTHON) --version 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' || { echo "The kit needs" \
		"Python $(PYTHON_VERSION). Install it, or name it: make PYTHON=/path/to/python run" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg constraints.txt | $(BIN)/python$(PYTHON_VERSION)
	@echo "Installing into $(VENV); the first time takes a few minutes" >&2
	@$(INSTALL) .
	@touch $@

$(VENV)/installed-extras: setup.cfg constraints.txt | $(BIN)/python$(PYTHON_VERSION)
	@echo "Installing into $(VENV), with the test tools and every extra" >&2
	@$(INSTALL) '.[test,meteor,int8,cluster,dicom]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-cuda: setup.cfg constraints.txt | $(BIN)/python$(PYTHON_VERSION)
	@echo "Installing the CUDA libraries for this machine's NVIDIA card" >&2
	@$(INSTALL) '.[cuda]'
	@touch $@
