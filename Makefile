# Each target makes the environment that it needs. See WORKSPACE.md.
PYTHON ?= python3

.PHONY: run test check

# Trains on the handwritten digits that scikit-learn ships, and scores a held-back fifth.
run: .venv/installed
	mkdir -p runs
	.venv/bin/python -c "from sklearn.datasets import load_digits; \
	    rows = load_digits(as_frame=True).frame.sample(frac=1, random_state=0); \
	    rows[360:].to_csv('runs/digits_train.csv', index=False); \
	    rows[:360].to_csv('runs/digits_test.csv', index=False)"
	.venv/bin/adanet-keras train --data=runs/digits_train.csv --label=target \
	    --model_dir=runs/digits --time_limit=20
	.venv/bin/adanet-keras evaluate --model_dir=runs/digits --data=runs/digits_test.csv

test: .venv-dev/installed
	.venv-dev/bin/pytest -n auto --dist loadfile -q

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: setup.cfg
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet --editable ".[dev]"
	touch $@
