PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/.installed

# MMEngine imports OpenCV, whose default wheel needs libGL. Servers often lack it.
.venv/.installed: setup.py requirements/runtime.txt requirements/dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip uninstall --quiet --yes opencv-python
	$(BIN)/python -m pip install --quiet --force-reinstall --no-deps opencv-python-headless
	touch $@

demo: install
	rm -rf work_dirs/demo
	$(BIN)/python tools/prepare_data.py demo --out data/demo
	$(BIN)/python tools/train.py configs/xggm/lxmert_demo.py --work-dir work_dirs/demo

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
