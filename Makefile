# Run `make` for the targets. Every run is a file target, so only what has changed runs again.

MODELS ?= openai-community/gpt2
LIMIT ?= 0
MASK_MODEL ?= google-t5/t5-base
CHAT_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
DTYPE ?= $(or $(INASMUCH_DTYPE),float32)
STUDIES ?= otherwise anaphora connectives
LABELLED ?=
VENV ?= .venv

PYTHON := $(VENV)/bin/python
ENV := $(VENV)/.installed
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
SOURCES := $(shell find lib data/studies data/published data/downloads -type f ! -name '*.pyc' ! -name '* *')
# Installing the parser later reruns what said "not computed".
SOURCES += $(wildcard $(VENV)/lib/python3.*/site-packages/en_core_web_sm-*)

# A sample or a lower precision has its own folder, and only a full float32 run is copied to figures/.
empty :=
space := $(empty) $(empty)
SETTING := $(if $(filter-out 0,$(LIMIT)),limit-$(LIMIT),full)$(if $(filter-out float32,$(DTYPE)),-$(DTYPE))
BUILD ?= build
OUT := $(BUILD)/$(SETTING)
FIGURES ?= figures
folder = $(subst $(space),+,$(subst /,--,$(strip $1)))

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help env figures classifier test lab bench

help: ## List the targets
	@grep -hE '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 12

env: $(ENV) ## Build .venv/ only

$(ENV): pyproject.toml constraints.txt environment.yml
ifneq ($(CONDA),)
	test -x $(PYTHON) || $(CONDA) $(if $(findstring micromamba,$(CONDA)),,env) create -q -y -p "$(abspath $(VENV))" -f environment.yml
else
	test -x $(PYTHON) || python3 -m venv $(VENV)
endif
	$(PYTHON) -m pip install -q -c constraints.txt -e '.[dev]'
	@$(PYTHON) -c 'import en_core_web_sm' 2>/dev/null || $(PYTHON) -m spacy download en_core_web_sm --retries 1 2>/dev/null \
	  || echo 'No English parser, so results that need one will not be computed. Fix: $(PYTHON) -m spacy download en_core_web_sm'
	@touch $@

test: $(ENV) ## Lint, check types and run the tests
	$(PYTHON) -m ruff check lib tests notebooks benchmarks
	$(PYTHON) -m ruff format --check lib tests notebooks benchmarks
	$(PYTHON) -m mypy
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n 2 --dist worksteal

lab: $(ENV) ## Open the tutorial in JupyterLab
	PATH="$(abspath $(VENV))/bin:$$PATH" $(PYTHON) -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/tutorial.ipynb $(LAB_FLAGS)

bench: $(ENV) ## Time the scorer against minicons and lm-eval
	$(PYTHON) -m pip install -q -c constraints.txt -e '.[bench]'
	$(PYTHON) benchmarks/compare.py $(BENCH_FLAGS)

$(BUILD)/data/%: data/downloads/%.txt | $(ENV)
	@$(PYTHON) -m inasmuch._build fetch $* $@

# $(call run,notebook,folder,public sets needed,parameters,other prerequisites)
# The parameters are kept in a file that is rewritten when they change, so a change reruns the notebook.
define rule
TARGETS += $(OUT)/$1/$2/.done
NEEDED += $(addprefix $(BUILD)/data/,$3)
$$(shell mkdir -p $(OUT)/.parameters; file=$(OUT)/.parameters/$1-$(subst /,-,$2); echo "$4" | cmp -s - $$$$file || echo "$4" > $$$$file)
$(OUT)/$1/$2/.done: notebooks/$1.ipynb $(OUT)/.parameters/$1-$(subst /,-,$2) $(addprefix $(BUILD)/data/,$3) $5 $(SOURCES) $(ENV)
	@$(foreach set,$3,test -f $(BUILD)/data/$(set) || exit 0;) echo "== $1 $2"; \
	$(PYTHON) -m inasmuch run $1 $4 --dtype $(DTYPE) --out $$(@D) \
	$(if $(filter full,$(SETTING)),&& $(PYTHON) -m inasmuch._build publish $$(@D) $(FIGURES)/$1/$2) && touch $$@
endef
# An anaphora frame is up to 338 sentences, so a sample takes one frame for every five items.
FRAMES := $(shell echo $$(( ($(or $(LIMIT),0) + 4) / 5 )))
run = $(eval $(call rule,$1,$2,$3,$4 -p limit $(if $(filter anaphora%,$1),$(FRAMES),$(or $(LIMIT),0)),$5))
public = $(filter-out bundled,$1)
# A model in a local folder counts as changed when its files do.
each_model = $(foreach model,$(MODELS),$(call run,$1,$2/$(call folder,$(model)),$3,$4 -p model $(model),$(wildcard $(model)/*)))
all_models = $(call run,$1,$2/$(call folder,$(MODELS)),$3,$4 -p $5 '$(strip $(MODELS))',$(wildcard $(MODELS:%=%/*)))

ifneq ($(filter figures,$(MAKECMDGOALS)),)
ifneq ($(filter otherwise,$(STUDIES)),)
$(foreach set,bundled discosense, \
  $(call run,otherwise_corpus,$(set),$(call public,$(set)),-p corpus $(set)) \
  $(call each_model,otherwise_acceptability,$(set),$(call public,$(set)),-p corpus $(set) -p mask_model '$(MASK_MODEL)') \
  $(call each_model,otherwise_aggregates,$(set),$(call public,$(set)),-p corpus $(set)) \
  $(call each_model,otherwise_signals,$(set),$(call public,$(set)),-p corpus $(set)) \
  $(call all_models,otherwise_models,$(set),$(call public,$(set)),-p corpus $(set),models))
endif
ifneq ($(filter anaphora,$(STUDIES)),)
$(call run,anaphora,released-scores,anaphora-scores anaphora-stimuli,-p scores released)
$(call all_models,anaphora,released-stimuli,anaphora-stimuli,-p stimuli released,model)
$(call all_models,anaphora,bundled,,-p stimuli bundled,model)
$(call run,anaphora_forced_choice,bundled/$(call folder,$(CHAT_MODEL)),,-p model $(CHAT_MODEL))
endif
ifneq ($(filter connectives,$(STUDIES)),)
$(foreach set,bundled ted-mdb gdtb,$(call each_model,connectives,$(set),$(call public,$(set)),-p corpus $(set)))
$(call each_model,connectives_plausibility,wikihow,wikihow,)
endif
endif
ifneq ($(filter classifier,$(MAKECMDGOALS)),)
$(call run,otherwise_classifier,$(if $(LABELLED),with-$(basename $(notdir $(LABELLED))),discosense),discosense,-p natural 'discosense $(LABELLED)',$(LABELLED))
endif

SUMMARY := $(OUT)/.done-$(shell echo $(TARGETS) | cksum | cut -d' ' -f1)
figures: $(SUMMARY) ## Build every table and figure. Options: LIMIT=20 MODELS="a b" STUDIES=otherwise DTYPE=bfloat16
classifier: $(SUMMARY) ## Refit and evaluate the classifier. LABELLED=FILE adds your own labelled passages
$(SUMMARY): $(TARGETS) | $(ENV)
	@$(PYTHON) -m inasmuch._build summary $@ $(OUT) $(sort $(NEEDED))
