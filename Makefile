PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A Jetson's TensorRT and OpenCV come with the system.
ON_JETSON := $(findstring tegra,$(shell uname -r))

.PHONY: demo test lint test-all gpu-checks benchmark schemas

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
test-all: lint gpu-checks
	$(BIN)/pytest -m slow

gpu-checks: $(VENV)/.development
	$(BIN)/python tests/gpu_stand_ins/prepare.py

# The peers get an environment of their own, on top of this one: Ultralytics is AGPL, and is only measured.
benchmark: $(VENV)/.development
	$(PYTHON) -m venv $(if $(ON_JETSON),--system-site-packages) $(VENV)-peers
	$(BIN)/python -c 'import site; print(site.getsitepackages()[0])' >"$$(echo $(VENV)-peers/lib/python*/site-packages)/project.pth"
	$(VENV)-peers/bin/python -m pip install --quiet --no-deps --requirement benchmarks/peers.txt
	$(VENV)-peers/bin/python -m pip install --quiet matplotlib onnxslim polars requests
	$(BIN)/python -m benchmarks.speed $(VENV)-peers/bin/python

schemas: $(VENV)/.runtime
	$(BIN)/python -m deploy.outputs.messages docs/schemas

$(BIN)/python:
	$(PYTHON) -m venv $(if $(ON_JETSON),--system-site-packages) $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dashboard]'
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[train,dashboard,dev]'
	touch $@ $(VENV)/.runtime
