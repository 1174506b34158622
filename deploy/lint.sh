#!/bin/sh
# The quick checks of "make lint". Every one runs, whether or not the others pass.
set -u
cd "$(dirname "$0")/.." || exit
python=build/venv/bin/python
clang_format=$(command -v clang-format-14 || echo clang-format)
status=0

# check COMMAND...: runs it with the files on standard input as further arguments.
check() {
    xargs --no-run-if-empty "$@" || {
        echo "lint: failed: $*" >&2
        return 1
    }
}

files() {
    find . \( -name build -o -name '.?*' \) -prune -o -type f -name "$1" -printf '%P\n' | sort
}

files '*.[ch]' | check "$clang_format" --dry-run --Werror || status=1
files '*.py' | check $python -m ruff check --quiet || status=1
files '*.py' | check $python -m ruff format --quiet --check || status=1
files '*.py' | grep -v '^tests/' | check $python -m mypy --strict --no-error-summary || status=1
{ files '*.sh' && files '*.bash' && echo .ci/run; } | check shellcheck --external-sources || status=1
$python deploy/check-includes.py || status=1
exit $status
