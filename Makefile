PYTHON ?= python3
BIN := .venv/bin
# PyPI's Linux build of torch brings gigabytes of CUDA, which a machine without a GPU cannot use.
CPU_TORCH := https://download.pytorch.org/whl/cpu
SOURCE := app pipelines configs model_ckpts

.PHONY: demo test lint types

demo: .venv/installed
	$(BIN)/talkface animate examples/grace_hopper.jpg examples/speech.wav -o demo.mp4 --seed 1

test: lint types
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow pyproject's package-dir, so it is given the same tree as links.
types: .venv/installed
	mkdir -p build/typecheck/talkface
	ln -sfn $(addprefix $(CURDIR)/,$(SOURCE)) build/typecheck/talkface/
	$(BIN)/mypy -p talkface -p training -p benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(BIN)/pip install -q -c constraints.txt --no-deps --retries 1 --index-url $(CPU_TORCH) torch; fi
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
