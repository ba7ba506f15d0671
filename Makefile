# Every target makes its own Python environment, in .venv. `make help` lists them.

PYTHON ?= python3
SIM ?= verilator
SEED ?= 1
SEEDS ?= 1

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
COMPILE := $(BIN)/python -m compileall -q app base eda models rtl tb

.DEFAULT_GOAL := help
.PHONY: help demo test sim verilog lint lint-python docs prove mutate soak bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile

demo: .venv/run.stamp ## Run the whole chain, from RTL to a training step, and write its report
	@$(BIN)/busloom run dgx-h100

test: .venv/dev.stamp ## Run the tests
	$(BIN)/pytest -q -n auto --dist worksteal

sim: .venv/run.stamp ## Run the cocotb regression. SIM=verilator|icarus|all BLOCK=axi SEED=7 SEEDS=10 TEST=reset WAVES=1 COVERAGE=1
	@$(BIN)/busloom sim $(BLOCK) --simulator "$(SIM)" --seed "$(SEED)" --seeds "$(SEEDS)" \
		$(if $(TEST),--test "$(TEST)") $(if $(filter-out 0,$(WAVES)),--waves) \
		$(if $(filter-out 0,$(COVERAGE)),--coverage)

verilog: .venv/run.stamp ## Write each example's Verilog into build/verilog. BLOCK= a kind, an example or a file
	@designs=$$($(BIN)/busloom examples | awk -v kind="$(BLOCK)" \
		'NR > 2 && $$2 != "system" && (kind == "" || kind == $$2) { print $$1 }'); \
	for design in $${designs:-$(BLOCK)}; do \
		folder=build/verilog/$$(basename "$$design" .toml); \
		$(BIN)/busloom gen "$$design" -o "$$folder" > /dev/null || exit; echo "$$folder"; \
	done

lint: lint-python ## Check the Python with ruff, import-linter and pyright, and the examples' Verilog with Verilator
	$(BIN)/pytest -q -n auto tests/test_examples.py -k lint -m ""

lint-python: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv/typed && ../bin/lint-imports --no-cache ../../pyproject.toml
	$(BIN)/pyright

docs: .venv/run.stamp ## Write the reference of the Python API again, from the code
	$(BIN)/python docs/reference.py

prove: .venv/run.stamp ## Run the formal proofs. BLOCK= as for sim
	@$(BIN)/busloom prove $(BLOCK)

mutate: .venv/run.stamp ## Run mutation testing on each kind of block. BLOCK= SEED=
	@$(BIN)/busloom mutate $(BLOCK) --seed "$(SEED)"

soak: .venv/dev.stamp ## Run the long tests. It lists the slowest, and leaves build/soak.xml
	$(BIN)/pytest -q -n auto --dist worksteal -m soak --durations 30 --junit-xml build/soak.xml

bench: .venv/dev.stamp ## Measure the figures in the docs. BLOCK=axi|noc|serdes|tunnel|pod|cluster|limits PEER=file BOOKSIM=binary DATA=folder
	$(if $(filter-out axi noc serdes tunnel pod cluster limits,$(BLOCK)),$(error BLOCK must be axi, noc, serdes, tunnel, pod, cluster or limits))
	$(if $(call benched,axi),$(BIN)/python -m bench.axi $(foreach peer,$(PEER),--peer "$(peer)"))
	$(if $(call benched,noc),$(BIN)/python -m bench.noc $(if $(BOOKSIM),--booksim "$(BOOKSIM)"))
	$(if $(call benched,noc),$(BIN)/python -m bench.engine $(if $(BOOKSIM),--booksim "$(BOOKSIM)"))
	$(if $(call benched,serdes),$(BIN)/python -m bench.serdes)
	$(if $(call benched,tunnel),$(BIN)/python -m bench.tunnel)
	$(if $(call benched,pod),$(BIN)/python -m bench.pod)
	$(if $(call benched,cluster),$(BIN)/python -m bench.cluster $(if $(DATA),--data "$(DATA)"))
	$(if $(call benched,limits),$(BIN)/python -m bench.limits)

benched = $(filter $1,$(or $(BLOCK),$1))

clean: ## Remove what these targets wrote here. The cache stays; `busloom doctor` says where it is
	rm -rf .venv build dist *.egg-info .pytest_cache .ruff_cache .hypothesis

.venv/python.stamp:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "busloom needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/run.stamp: pyproject.toml constraints.txt .venv/python.stamp
	$(INSTALL) -e .
	@$(COMPILE)
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt .venv/python.stamp
	$(INSTALL) -e '.[dev]'
	@$(COMPILE)
	@rm -rf .venv/typed && mkdir -p .venv/typed/busloom && cd .venv/typed/busloom \
		&& ln -s $(addprefix ../../../,busloom/__init__.py busloom/amaranth_soc.py busloom/labs busloom/litex app base eda models rtl tb) .
	@touch $@ .venv/run.stamp
