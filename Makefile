PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-windows interop corpus stress lowest lint peers bench generate pin

.venv/.ready: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements/dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

# Servers that other people wrote. They get environments of their own, as they would on a user's machine.
PYTHON_PEERS := .peers/python/.ready .peers/python-sdk1/.ready .peers/python-keyless/.ready
NODE_PEERS := .peers/node/.ready .peers/node-sdk2/.ready .peers/node-keyless/.ready
# Other people's clients are large, and only `make interop` needs them.
CLIENTS := .peers/clients/.ready
# OAuth providers, also only for `make interop`.
PYTHON_PROVIDERS := .peers/python-providers/.ready
NODE_PROVIDERS := .peers/node-providers/.ready

.peers/python/.ready: requirements/peers.txt
.peers/python-sdk1/.ready: requirements/peers-sdk1.txt
.peers/python-keyless/.ready: requirements/peers-keyless.txt
$(PYTHON_PROVIDERS): requirements/peers-providers.txt
$(PYTHON_PEERS) $(PYTHON_PROVIDERS):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $^
	touch $@

.peers/node/.ready: tests/interop/peers/package.json
.peers/node-sdk2/.ready: tests/interop/peers/sdk2/package.json
.peers/node-keyless/.ready: tests/interop/peers/keyless/package.json
.peers/clients/.ready: tests/interop/clients/package.json
$(NODE_PROVIDERS): tests/interop/peers/providers/package.json
$(NODE_PEERS) $(CLIENTS) $(NODE_PROVIDERS):
	mkdir -p $(@D)
	cp $^ $(@D)/
	cd $(@D) && npm install --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error
	touch $@

peers: $(PYTHON_PEERS) $(if $(shell command -v npm),$(NODE_PEERS))

demo: .venv/.ready
	@set -e; CODEWHALE_HOME=$$(mktemp -d); export CODEWHALE_HOME; trap 'rm -rf "$$CODEWHALE_HOME"' EXIT; \
	unset CODEWHALE_MCP_CONFIG DEEPSEEK_MCP_CONFIG CODEWHALE_CONFIG_PATH; \
	for step in init add-self "validate --all" tools; do \
		printf '\n$$ mcpctl %s\n' "$$step"; $(BIN)/mcpctl $$step; \
	done

# With a new Python for every command: make test ARGS=--new-python
test: .venv/.ready
	$(BIN)/pytest --numprocesses auto --ignore tests/stress $(ARGS)

# A twentieth of the fault tests. One of them waits for a minute.
test-slow: .venv/.ready
	$(BIN)/pytest --numprocesses auto tests/stress

# For one test: make test-windows ARGS="tests/windows/test_main_job.py -k login"
test-windows:
	scripts/wine.sh python -m pytest -p no:cacheprovider $(or $(ARGS),--numprocesses 3 @tests/windows/selection.txt @tests/windows/left-out.txt)

# A test that lacks a program is skipped, and the summary says what to install. With CI=true it fails.
interop: .venv/.ready peers $(PYTHON_PROVIDERS) $(if $(shell command -v npm),$(CLIENTS) $(NODE_PROVIDERS))
	$(BIN)/pytest --numprocesses auto tests/interop

corpus: .venv/.ready
	$(if $(DIR),,$(error name the folder that holds samples/: make corpus DIR=FOLDER))
	CORPUS="$(DIR)" $(BIN)/pytest --numprocesses auto tests/corpus

stress: .venv/.ready
	STRESS=1 $(BIN)/pytest --numprocesses auto --new-python tests/stress tests/formats tests/masking tests/client/test_cpu_fair_timeout.py
	STRESS=1 $(BIN)/pytest --numprocesses auto tests/jobs

# Installing the dev tools afterwards leaves every satisfied requirement as it is.
lowest:
	$(PYTHON) -m venv --clear .lowest
	uv pip install --quiet --python .lowest --resolution lowest-direct --editable .
	uv pip install --quiet --python .lowest --editable '.[dev]'
	uv pip freeze --quiet --python .lowest
	.lowest/bin/pytest --numprocesses auto

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for platform in linux win32 darwin; do $(BIN)/mypy --platform $$platform --cache-dir .mypy_cache/$$platform || exit 1; done
	$(BIN)/lint-imports

# For a part of it: make bench ARGS="--runs 5 --only http login"
bench: .venv/.ready peers
	missed=0; for name in speed scale gateway proxy sync adopt first_setup kept many_clients; do $(BIN)/python benchmarks/$$name.py $(ARGS) || missed=1; done; exit $$missed

generate: .venv/.ready
	$(BIN)/python scripts/generate.py

pin:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml --output-file requirements/dev.txt
