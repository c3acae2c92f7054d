# Every target sets up what it needs in .venv. PYTHON is 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= $(PYTHON)
# An exact release that has a CPU build. From PyPI on Linux, set PIP_EXTRA_INDEX_URL to PyTorch's own CPU index.
TORCH ?= torch==2.13.0
# The commit that `make promises` holds the working tree to. This one is 0.2.0, and db290fb is 0.1.0.
RELEASE ?= 76b8bd5

.PHONY: demo test test-pretrained lint docs fuzz promises package versions accuracy decisions reproduce bench bench-encoders

demo: $(VENV)/base
	$(BIN)/labelcost demo

test: $(VENV)/test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-pretrained: $(VENV)/finetune
	$(BIN)/pytest -q -n auto --maxprocesses 2 --dist worksteal -m pretrained tests/pretrained

lint: $(VENV)/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/docs
	$(BIN)/mkdocs build --strict --quiet

fuzz: $(VENV)/test
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n auto $$(find tests -name 'test_fuzz*.py')

promises: $(VENV)/test
	commit=$$(git rev-parse --verify "$(RELEASE)^{commit}") && release=$(abspath $(VENV))/releases/$$commit && \
	{ test -x $$release/venv/bin/labelcost || BIN=$(abspath $(BIN)) sh scripts/release.sh $$commit $$release; } && \
	LABELCOST_RELEASE=$$release $(BIN)/pytest -q -m promises tests/promises

package: $(VENV)/release
	BIN=$(abspath $(BIN)) TORCH=$(TORCH) sh scripts/package.sh

versions: $(VENV)/release
	BIN=$(abspath $(BIN)) sh scripts/versions.sh $(OLDEST_PYTHON) $(NEWEST_PYTHON) $(TESTS)

accuracy: $(VENV)/bench
	$(BIN)/python -m benchmarks.papers
	$(BIN)/python -m benchmarks.default
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.text
	$(BIN)/python -m benchmarks.unknown
	$(BIN)/python -m benchmarks.copies
	$(BIN)/python -m benchmarks.hierarchies

decisions: $(VENV)/bench
	$(BIN)/python -m benchmarks.targets
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.reasons
	$(BIN)/python -m benchmarks.audit
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.money
	$(BIN)/python -m benchmarks.intervals

reproduce: $(VENV)/test
	$(BIN)/python -m benchmarks.reproduce

bench: $(VENV)/bench
	rm -rf results/speed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.earlier_release $(RELEASE)
	$(BIN)/python -m benchmarks.many_labels
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.size
	$(BIN)/python -m benchmarks.forest_search
	$(BIN)/python -m benchmarks.first_run
	$(BIN)/python -m benchmarks.serving

bench-encoders: $(VENV)/finetune
	$(BIN)/python -m pip install --quiet --group bench-encoders
	$(BIN)/python -m benchmarks.encoders
	$(BIN)/python -m benchmarks.unfamiliar
	$(BIN)/python -m benchmarks.picking
	$(BIN)/python -m benchmarks.updating --encoder

$(VENV)/base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/finetune: $(VENV)/test
	$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[finetune]"
	touch $@

# One dependency group of pyproject.toml, with every extra.
$(addprefix $(VENV)/,test lint docs release bench): $(VENV)/base
	$(BIN)/python -m pip install --quiet --editable ".[xlsx,skos,report,dask,encoders,serve]" --group $(@F)
	touch $@
