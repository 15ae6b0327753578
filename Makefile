BIN := .venv/bin

.PHONY: serve install test check

serve: install  ## Start the service on 127.0.0.1:8000. PANOSEG_* variables configure it.
	$(BIN)/panoseg serve

install: .venv/installed

test: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# uv finds the Python that .python-version names, and downloads it if the machine has only another.
.venv/pyvenv.cfg: .python-version
	python3 -m venv --clear .uv
	.uv/bin/pip install uv
	.uv/bin/uv venv --clear .venv
	$(BIN)/python -m ensurepip --default-pip

.venv/installed: pyproject.toml client/pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --editable . --editable client
	touch $@

.venv/installed-for-tests: pyproject.toml client/pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --editable '.[onnx,train,ray,dev]' --editable client
	touch $@ .venv/installed
