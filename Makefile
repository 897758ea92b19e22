PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
export PATH := $(PATH):$(CURDIR)/.tools/bin
COMPOSE ?= docker compose
ENGINE ?= docker
FORM ?= cpu
BENCHMARKS := training forest statistical longitudinal trends prior alignment cross_validation accuracy denoise corrections quality formats speed plain solver components services pacs review sizing

.PHONY: install demo up up-demo up-gpu down image check test soak protos bench weights cross-validate needs-data

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 is needed: give make PYTHON=python3.11")'
	@echo "Installing into .venv. This takes some minutes, most of all PyTorch (docs/development.md)."
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

# dtcwt is only the tests' oracle. Its own requirements would bring NumPy 1.
.venv/developer: .venv/installed
	$(PIP) --editable '.[dev]'
	$(PIP) --no-deps dtcwt six
	touch $@

demo: .venv/installed
	$(BIN)/foveola demo

up up-demo up-gpu:
	deploy/secrets.sh
	$(COMPOSE) $(STACK) build
	$(COMPOSE) $(STACK) up --detach --wait
	@echo "Foveola is at http://127.0.0.1:8080 and Grafana at http://127.0.0.1:3000. The passwords are in .env."

up-demo: STACK := --profile demo
up-demo: export SOURCES_FILE := deploy/demo/sources.toml
up-demo: export FOVEOLA_ALLOW_PLAINTEXT := dicom
up-gpu: export COMPOSE_FILE := docker-compose.yml$(addprefix :,$(wildcard docker-compose.override.yml)):deploy/compose.gpu.yml

down:
	$(COMPOSE) --profile demo down

image:
	$(ENGINE) build --file deploy/Dockerfile --build-arg FORM=$(FORM) --tag foveola:$(FORM) .

check: .venv/developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/developer
	$(BIN)/pytest --numprocesses 2 --dist loadfile

soak: .venv/developer
	$(BIN)/pytest -m soak -s

protos: .venv/developer
	$(BIN)/python protos/generate.py services

bench: .venv/developer needs-data
	$(BIN)/python -m benchmarks $(BENCHMARKS)

weights: .venv/installed needs-data
	$(BIN)/python -m foveola.lab.training.shipped "$(FOVEOLA_TEST_DATA)"

cross-validate: .venv/installed needs-data
	$(BIN)/python -m benchmarks.cross_validation

needs-data:
	@test -d "$(FOVEOLA_TEST_DATA)" || { echo "Set FOVEOLA_TEST_DATA to the folder of real scans (docs/development.md)."; exit 2; }
