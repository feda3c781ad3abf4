#!/usr/bin/env bash
# Sets up .venv when it is missing or out of date, then runs one task.
#   ./run.sh reproduce --quick --out out/report    or any other tmpc command
#   ./run.sh test | slow | stacks | system | packaging | lint | docs | benchmarks | study | figures
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
bin=$root/.venv/bin

find_python() {
    local names=(python3 python3.14 python3.13 python3.12 python3.11)
    [ -z "${PYTHON:-}" ] || names=("$PYTHON")
    for name in "${names[@]}"; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    [ -z "${PYTHON:-}" ] || echo "PYTHON is $PYTHON, which is missing or too old." >&2
    echo "tmpc needs Python 3.11 or later. Install one, or name it in PYTHON." >&2
    return 1
}

# Two installs at once would write over each other's files. Not every system has flock.
take_turns() {
    local status=0
    flock --nonblock 9 2>/dev/null || status=$?
    if [ "$status" = 1 ]; then
        echo "Waiting for another run.sh to set up $root/.venv." >&2
        flock 9
    fi
}

set_up() {
    take_turns
    local sources
    sources=$(cd "$root" && find pyproject.toml setup.py tmpc/core runtime_bridge/native \
        ./*/*.pyx ./*/*.pxd plant_models/equations.py plant_models/engine/*.p[xy]* -type f -exec cksum {} + | sort | cksum)
    [ "$(cat "$root/.venv/built" 2>/dev/null)" = "$sources $root" ] && return
    echo "Setting up $root/.venv; this takes a few minutes." >&2
    if ! "$bin/python" -m pip --version >/dev/null 2>&1; then
        local python
        python=$(find_python)
        "$python" -m venv --clear "$root/.venv" >&2
    fi
    "$bin/python" -m pip install --quiet --editable "$root[all,test]" >&2
    echo "$sources $root" >"$root/.venv/built"
}

task=${1:---help}
case $task in -h | --help)
    sed -n '2,4s/^# //p' "$root/run.sh"
    [ -e "$root/.venv/built" ] || exit 0
    echo
    exec "$bin/tmpc" --help
    ;;
esac
set_up 9<"$root/run.sh"
parallel=
[ $# -gt 1 ] || parallel="--numprocesses=auto --maxprocesses=4 --dist=loadfile"
case $task in test | lint | docs | packaging | slow | stacks | system | benchmarks) cd "$root" ;; esac
case $task in
test) exec "$bin/python" -m pytest $parallel -m "not (packaging or slow or stacks or system)" "${@:2}" ;;
slow) exec "$bin/python" -m pytest $parallel -m slow "${@:2}" ;;
packaging | stacks | system) exec "$bin/python" -m pytest -m "$task" "${@:2}" ;;
benchmarks) exec "$bin/python" -m pytest tests/benchmarks --benchmark-only -q "${@:2}" ;;
study) exec "$bin/python" -P -m experiments.study.tables "${@:2}" ;;
figures) exec "$bin/python" -P -m experiments.study.figures "${@:2}" ;;
docs) exec "$bin/mkdocs" build --strict "${@:2}" ;;
lint) "$bin/ruff" check . && "$bin/ruff" format --check . && exec "$bin/mypy" ;;
*) exec "$bin/tmpc" "$task" "${@:2}" ;;
esac
