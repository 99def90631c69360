PYTHON ?= python3
BIN := .venv/bin
# PyPI's Linux build of torch brings gigabytes of CUDA, which a machine without a GPU cannot use.
CPU_TORCH := https://download.pytorch.org/whl/cpu
INSTALL := $(BIN)/pip install -c constraints.txt
SOURCE := app pipelines configs model_ckpts
SYSTEMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
PYTHONS := 3.11 3.14

.PHONY: demo test lint types wheels

demo: .venv/installed
	$(BIN)/talkface animate examples/grace_hopper.jpg examples/speech.wav -o demo.mp4 --seed 1

# Tests start hundreds of processes. Where PYTHONDONTWRITEBYTECODE is set, each would compile the source again.
test: lint types
	$(BIN)/python -m compileall -q $(SOURCE)
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow pyproject's package-dir, so it is given the same tree as links.
types: .venv/installed-dev
	mkdir -p build/typecheck/talkface
	ln -sfn $(addprefix $(CURDIR)/,$(SOURCE)) build/typecheck/talkface/
	$(BIN)/mypy -p talkface -p training -p benchmarks

# Whether the pins install without a compiler on each system and Python that the README names. It needs PyPI.
# pyvips comes as source, but is pure Python.
wheels: .venv/installed-dev
	for system in $(SYSTEMS); do for python in $(PYTHONS); do \
		echo "$$system, Python $$python"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet --system-certs pyproject.toml -c constraints.txt \
			--only-binary :all: --no-binary pyvips --python-platform $$system --python-version $$python >/dev/null || exit 1; \
	done; done

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(INSTALL) --no-deps --retries 1 --index-url $(CPU_TORCH) torch; fi
	$(INSTALL) -e ".[voice]"
	@# Servers often lack the libGL that opencv-python links to. The headless build is the same code without it.
	$(BIN)/python -c 'import cv2' 2>/dev/null || \
		$(INSTALL) --no-deps --force-reinstall opencv-python-headless
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) -e ".[dev]"
	touch $@
