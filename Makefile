PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A Jetson's TensorRT and OpenCV come with the system.
ON_JETSON := $(findstring tegra,$(shell uname -r))

.PHONY: demo test lint test-all schemas

demo: $(VENV)/.runtime
	@heard=$$(mktemp); $(BIN)/python examples/feeding_subscriber.py demo --one-meal >$$heard & listener=$$!; \
	trap 'kill $$listener 2>/dev/null; rm -f $$heard' EXIT; trap 'exit 130' INT TERM; \
	$(BIN)/python deploy/run_camera.py && echo && echo "What examples/feeding_subscriber.py heard over MQTT:" && cat $$heard

test: $(VENV)/.development
	$(BIN)/pytest -m "not slow"

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What `make test` leaves out: the static checks and the slow tests.
test-all: lint
	$(BIN)/pytest -m slow

schemas: $(VENV)/.runtime
	$(BIN)/python -m deploy.outputs.messages docs/schemas

$(BIN)/python:
	$(PYTHON) -m venv $(if $(ON_JETSON),--system-site-packages) $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@ $(VENV)/.runtime
