PYTHON ?= python3
VENV := .venv
PIP := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test

demo: $(VENV)/.sparring
	$(VENV)/bin/sparring train examples/tic_tac_toe.yaml --run-id demo --force
	$(VENV)/bin/sparring evaluate results/demo --episodes 1000
	$(VENV)/bin/sparring report results/demo --output results/demo.html
	@echo "To play against it: $(VENV)/bin/sparring play results/demo"

test: $(VENV)/.tox
	$(VENV)/bin/tox

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.sparring: setup.cfg constraints.txt | $(VENV)/bin/python
	$(PIP) torch
	$(PIP) --editable ".[games,report]"
	touch $@

$(VENV)/.tox: | $(VENV)/bin/python
	$(PIP) tox
	touch $@
