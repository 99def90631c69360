PYTHON ?= python3
BIN := .venv/bin
# PyPI's Linux build of torch brings gigabytes of CUDA, which a machine without a GPU cannot use.
CPU_TORCH := https://download.pytorch.org/whl/cpu
INSTALL := $(BIN)/pip install -c constraints.txt
SOURCE := app pipelines configs model_ckpts

.PHONY: demo test lint types

demo: .venv/installed
	$(BIN)/talkface animate examples/grace_hopper.jpg examples/speech.wav -o demo.mp4 --seed 1

test: lint types
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow pyproject's package-dir, so it is given the same tree as links.
types: .venv/installed-dev
	mkdir -p build/typecheck/talkface
	ln -sfn $(addprefix $(CURDIR)/,$(SOURCE)) build/typecheck/talkface/
	$(BIN)/mypy -p talkface -p training -p benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(INSTALL) --no-deps --retries 1 --index-url $(CPU_TORCH) torch; fi
	$(INSTALL) -e .
	@# Servers often lack the libGL that opencv-python links to. The headless build is the same code without it.
	$(BIN)/python -c 'import cv2' 2>/dev/null || \
		$(INSTALL) --no-deps --force-reinstall $$(sed -n 's/^opencv-python==/opencv-python-headless==/p' constraints.txt)
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) -e ".[dev]"
	touch $@
