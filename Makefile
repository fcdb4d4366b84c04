PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := $(basename $(notdir $(wildcard benchmarks/*.py)))
FULL := .[cluster,infra,dev]

# Without cached bytecode each command would compile its libraries again, which takes seconds.
unexport PYTHONDONTWRITEBYTECODE

# uv is many times quicker. pip is the fallback because it alone reads a site's pip.conf.
define install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable '$(1)' \
		|| $(BIN)/pip install --quiet --constraint requirements.lock --editable '$(1)'
	$(BIN)/python -m compileall -q appliance
endef

.PHONY: check lab lab-full lab-pulumi lab-ui lab-up lab-down demo install test test-infra test-install test-tune lint bench lock

demo: .venv/.base
	$(BIN)/appliance demo

install: .venv/.full

# The core's own tests, which start no service and few commands.
QUICK := dispatch evalsets governance ollama report sandbox schema search store system tasks worker
check: lint
	$(BIN)/pytest -m 'not ollama and not cluster' --numprocesses 2 $(QUICK:%=tests/%)

# The cluster's tests mostly wait, so a third process takes them. Real Ollama needs the cores to itself.
test: install
	$(BIN)/pytest -m 'not ollama' --numprocesses 3 --dist loadgroup
	$(BIN)/pytest -m ollama

# Boots the template's recipe under QEMU, as root, and scales through every count under Pulumi's mocks.
test-infra: install
	APPLIANCE_TEST_SLOW=1 $(BIN)/pytest tests/images tests/infra

# Installs a wheel and the last commit, with pip and with uv, and runs the demo from each.
test-install: install
	APPLIANCE_TEST_SLOW=1 $(BIN)/pytest tests/test_install.py

# Trains an adapter on the CPU, and loads it into Ollama.
test-tune: .venv/.tune
	APPLIANCE_TEST_TUNE=1 $(BIN)/pytest -m tune --capture=no tests/agents tests/ollama

lab: install
	$(BIN)/python -m lab test

lab-full: install
	$(BIN)/python -m lab test --full

lab-ui: install
	$(BIN)/python -m lab test --ui

lab-up lab-down lab-pulumi: install
	$(BIN)/python -m lab $(@:lab-%=%)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint

bench: install
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

# What the playbooks install on Debian. setuptools and wheel build the few packages that come as source.
HOST_LOCK := $(BIN)/uv --directory playbooks/locks pip compile --quiet --no-header --no-annotate - \
	--python-platform x86_64-manylinux_2_36 --output-file
SAME_VERSIONS := --constraint ../../requirements.lock ../../pyproject.toml

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
	echo setuptools wheel | xargs -n 1 | $(HOST_LOCK) hosts.txt --python-version 3.13 --extra cluster $(SAME_VERSIONS)
	echo setuptools | $(HOST_LOCK) admin.txt --python-version 3.11 --extra infra $(SAME_VERSIONS)
	echo inspect-ai openai 'lm-eval[api]' | xargs -n 1 | $(BIN)/uv pip compile --quiet --universal --no-header \
		--no-annotate --python-version 3.11 --output-file benchmarks/peers/python.lock -
	echo devpi-server | $(HOST_LOCK) devpi.txt --python-version 3.13
	$(HOST_LOCK) open-webui.txt --python-version 3.11 --excludes open-webui.excluded < playbooks/locks/open-webui.in

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

.venv/.base: pyproject.toml requirements.lock | $(BIN)/uv
	$(call install,.)
	touch $@

.venv/.full: pyproject.toml requirements.lock | $(BIN)/uv
	$(call install,$(FULL))
	$(BIN)/python -m compileall -qq -j 0 -x '/tests/|/ansible_collections/' .venv/lib || true
	touch $@ .venv/.base

# pip, because it finds a CPU build of torch where a site's pip.conf offers one.
.venv/.tune: .venv/.full
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[tune]'
	touch $@
