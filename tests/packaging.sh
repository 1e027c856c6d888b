#!/usr/bin/env bash
# Install the last commit as a user would, from a wheel and from git, and run the demo outside the checkout.
# Usage: tests/packaging.sh PYTHON [PYTHON...]
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "FAILED: $*" >&2; exit 1; }
[[ $# -gt 0 ]] || fail "name at least one Python interpreter"
unset PYTHONPATH

git clone --quiet "$checkout" "$work/source"
"$1" -m venv "$work/builder"
"$work/builder/bin/pip" install --quiet --no-compile build
"$work/builder/bin/python" -m build --outdir "$work/dist" "$work/source" >"$work/build.log" 2>&1 ||
    fail "$(cat "$work/build.log")"

# The wheel is built from the sdist, so both hold every file of the package: types, templates and data too.
absent=$(comm -23 <(git -C "$work/source/src" ls-files | sort) \
    <("$1" -m zipfile --list "$work"/dist/*.whl | cut -d' ' -f1 | sort))
[[ -z $absent ]] || fail "the wheel lacks: $absent"
stray=$(tar -tzf "$work"/dist/*.tar.gz | cut -d/ -f2- |
    grep -Ev '^(src/hazardry/|docs/|(README|CHANGELOG)\.md$|LICENSE$|PKG-INFO$|pyproject\.toml$|\.gitignore$)' || true)
[[ -z $stray ]] || fail "the sdist holds: $stray"

for python in "$@"; do
    for source in "$work"/dist/*.whl "git+file://$checkout"; do
        "$python" -m venv --clear "$work/user"
        "$work/user/bin/pip" install --quiet --no-compile "$source"
        folder=$(mktemp -d "$work/demo.XXXX")
        (cd "$folder" && "$work/user/bin/hazardry" demo >output 2>&1) || fail "$(cat "$folder/output")"
        for file in model.hz report.html; do
            [[ -s $folder/hazardry-demo/$file ]] || fail "the demo wrote no $file"
        done
        echo "ok: $("$python" --version), ${source#"$work"/dist/}"
    done
done
