VENV ?= .venv
BIN := $(VENV)/bin
# A Jetson's TensorRT and OpenCV come with the system, and only for its own Python.
ON_JETSON := $(findstring tegra,$(shell uname -r))
WANTED := $(shell cat .python-version)
version_of = $(shell "$(1)" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)
CANDIDATES = python$(WANTED) python3 $(shell pyenv prefix $(WANTED) 2>/dev/null)/bin/python$(WANTED) \
	$(shell uv python find --system $(WANTED) 2>/dev/null)
FOUND = $(firstword $(foreach python,$(CANDIDATES),$(if $(filter $(WANTED),$(call version_of,$(python))),$(python))))
ifndef PYTHON
PYTHON := $(if $(ON_JETSON),/usr/bin/python3,$(FOUND))
endif
VERSION := $(if $(PYTHON),$(call version_of,$(PYTHON)),$(WANTED))
NO_PYTHON := Python $(WANTED) was not found. Get it with `uv python install $(WANTED)` or `pyenv install $(WANTED)`
NEW_VENV = $(or $(PYTHON),$(error $(NO_PYTHON))) -m venv $(if $(ON_JETSON),--system-site-packages) \
	$(if $(wildcard $(1)/pyvenv.cfg),--clear) $(1)
# A file's tests stay in one process, since some share the default ports.
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder
# Installed without its dependencies, which would bring a second OpenCV.
ULTRALYTICS := ultralytics==8.4.190 ultralytics-thop==2.2.3

.PHONY: demo test lint test-all gpu-checks benchmark schemas
# An environment that another Python made is made anew.
ifneq ($(call version_of,$(BIN)/python),$(VERSION))
.PHONY: $(VENV)/pyvenv.cfg
endif

demo: $(VENV)/.runtime
	@heard=$$(mktemp); $(BIN)/python examples/feeding_subscriber.py demo --one-meal >$$heard & listener=$$!; \
	trap 'kill $$listener 2>/dev/null; rm -f $$heard' EXIT; trap 'exit 130' INT TERM; \
	$(BIN)/python deploy/run_camera.py && echo && echo "What examples/feeding_subscriber.py heard over MQTT:" && cat $$heard

# Tests start hundreds of commands, each of which would compile the source where Python is told to cache none.
test: $(VENV)/.development
	$(BIN)/python -m compileall -q platewatch deploy calibration training
	$(PYTEST) -m "not slow"

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What `make test` leaves out: the static checks and the slow tests.
test-all: $(VENV)/.development
	$(MAKE) --jobs 2 lint gpu-checks
	$(PYTEST) -m slow

gpu-checks: $(VENV)/.development
	$(BIN)/python tests/gpu_stand_ins/prepare.py

benchmark: $(VENV)/.development $(VENV)-peers/.installed
	$(BIN)/python -m benchmarks.speed $(VENV)-peers/bin/python

# The peers get an environment of their own: Ultralytics is AGPL, is only measured, and needs an older torch.
$(VENV)-peers/.installed: benchmarks/peers.txt $(VENV)/pyvenv.cfg
	$(call NEW_VENV,$(VENV)-peers)
	$(VENV)-peers/bin/pip install --quiet --editable . --requirement benchmarks/peers.txt
	$(VENV)-peers/bin/pip install --quiet --no-deps $(ULTRALYTICS)
	touch $@

schemas: $(VENV)/.runtime
	$(BIN)/python -m platewatch.deploy.outputs.messages docs/schemas

$(VENV)/pyvenv.cfg:
	$(call NEW_VENV,$(VENV))

$(VENV)/.runtime: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[dashboard]'
	touch $@

$(VENV)/.development: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[train,dashboard,dev]'
	touch $@ $(VENV)/.runtime
