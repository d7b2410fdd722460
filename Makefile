# Run `make` for the targets. data/studies/runs.toml lists the runs, and only what has changed runs again.

MODELS ?= openai-community/gpt2
LIMIT ?= 0
MASK_MODEL ?= google-t5/t5-base
CHAT_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
DTYPE ?= $(or $(INASMUCH_DTYPE),float32)
STUDIES ?= otherwise anaphora connectives
LABELLED ?=
JOBS ?= 0
BUILD ?= build
FIGURES ?= figures
VENV ?= .venv
CONSTRAINTS ?= constraints.txt

PYTHON := $(VENV)/bin/python
ENV := $(VENV)/.installed
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
# Each as NAME='value' for the shell, since a path may have spaces and quotes.
SETTINGS = $(foreach name,STUDIES MODELS MASK_MODEL CHAT_MODEL LIMIT DTYPE LABELLED JOBS BUILD FIGURES,$(name)='$(subst ','\'',$($(name)))')

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help env figures classifier reference test calibration lab bench

help: ## List the targets
	@grep -hE '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 12

env: $(ENV) ## Build .venv/ only

$(ENV): pyproject.toml constraints.txt environment.yml
ifneq ($(CONDA),)
	test -x $(PYTHON) || $(CONDA) $(if $(findstring micromamba,$(CONDA)),,env) create -q -y -p "$(abspath $(VENV))" -f environment.yml
else
	test -x $(PYTHON) || python3 -m venv $(VENV)
endif
	$(PYTHON) -m pip install -q --no-compile $(if $(CONSTRAINTS),-c $(CONSTRAINTS)) -e '.[dev]'
# On macOS, conda's NumPy loads an OpenMP runtime beside torch's own, and the two abort. pip's NumPy loads none.
	test -z "$(CONDA)" -o "$$(uname)" != Darwin || $(PYTHON) -m pip install -q --force-reinstall --no-deps $(if $(CONSTRAINTS),-c $(CONSTRAINTS)) numpy
# Python keeps the bytecode of the few modules that are imported. Where it may not, compile them all, on every core.
# Like pip, pass over files written for other Pythons.
	@test -z "$$PYTHONDONTWRITEBYTECODE" || $(PYTHON) -W ignore -m compileall -qq -j 0 $(VENV)/lib || true
	@$(PYTHON) -c 'import en_core_web_sm' 2>/dev/null || $(PYTHON) -m spacy download en_core_web_sm --retries 1 2>/dev/null \
	  || echo 'No English parser, so results that need one will not be computed. Fix: $(PYTHON) -m spacy download en_core_web_sm'
	@touch $@

figures: $(ENV) ## Build every table and figure. Options: LIMIT=20 MODELS="a b" STUDIES="otherwise people" DTYPE=bfloat16
	@$(PYTHON) -m inasmuch._run.make figures $(SETTINGS)

classifier: $(ENV) ## Refit and evaluate the classifier. LABELLED=FILE adds your own labelled passages
	@$(PYTHON) -m inasmuch._run.make classifier $(SETTINGS)

reference: $(ENV) ## Refresh figures/reference/ and figures/README.md from your full runs
	$(PYTHON) docs/reference.py

test: $(ENV) ## Lint, check types and run the tests
	$(PYTHON) -m ruff check lib tests notebooks benchmarks docs
	$(PYTHON) -m ruff format --check lib tests notebooks benchmarks docs
	$(PYTHON) -m mypy -n 2
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n 2 --dist worksteal

calibration: $(ENV) ## Simulate every test and interval, and write their error rates into docs/error-rates.md
	OMP_NUM_THREADS=1 PYTHONPATH=benchmarks $(PYTHON) -m calibration $(CALIBRATION_FLAGS)

lab: $(ENV) ## Open the tutorial in JupyterLab
	PATH="$(abspath $(VENV))/bin:$$PATH" $(PYTHON) -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/tutorial.ipynb $(LAB_FLAGS)

bench: $(ENV) ## Time the scorer against its peers, the miner, reruns and mixed models, and check the stored scores
	$(PYTHON) -m pip install -q $(if $(CONSTRAINTS),-c $(CONSTRAINTS)) -e '.[bench]'
	$(PYTHON) benchmarks/compare.py $(BENCH_FLAGS)
	$(PYTHON) benchmarks/large.py
	$(PYTHON) benchmarks/expectations.py
	$(PYTHON) benchmarks/mining.py $(MINING_FLAGS)
	$(PYTHON) benchmarks/loop.py $(LOOP_FLAGS)
	$(PYTHON) benchmarks/mixed.py
	$(PYTHON) benchmarks/mixed.py --random 24
	$(PYTHON) benchmarks/stored.py
