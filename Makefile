PYTHON ?= python3
BIN := .venv/bin
IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

.PHONY: install demo test lint check-gpu venv

install: .venv/.installed-tests .venv/.installed-lint

venv:
	@if [ ! -e .venv ]; then \
	    $(PYTHON) $(IS_SUPPORTED) || { echo "error: vqaood needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }; \
	    $(PYTHON) -m venv .venv; \
	elif ! $(BIN)/python $(IS_SUPPORTED); then \
	    echo "error: .venv has no Python 3.11 or newer. Delete it (rm -r .venv), and run make again." >&2; exit 1; \
	fi

# MMEngine imports OpenCV, whose default wheel needs libGL. Servers often lack it.
.venv/.installed: setup.py requirements/runtime.txt | venv
	@echo "Installing into .venv. Unless torch is there already, this takes about 6 GB: on Linux it comes with CUDA."
	$(BIN)/python -m pip install --editable .
	$(BIN)/python -m pip uninstall --yes opencv-python
	$(BIN)/python -m pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

.venv/.installed-%: requirements/%.txt .venv/.installed
	$(BIN)/python -m pip install --requirement $<
	touch $@

demo: .venv/.installed
	rm -rf work_dirs/demo
	$(BIN)/python tools/prepare_data.py demo --out data/demo
	$(BIN)/python tools/train.py configs/xggm/lxmert_demo.py --work-dir work_dirs/demo

test: .venv/.installed-tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

check-gpu: .venv/.installed-tests
	$(BIN)/python -m benchmarks.check_gpu --out gpu_check.json

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
