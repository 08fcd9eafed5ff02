# Sourced by the other scripts. Sets $root, and $bin to the programs of the checkout's .venv,
# or of $STEGO_VENV.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${STEGO_VENV:-$root/.venv}
[[ $venv == /* ]] || venv=$PWD/$venv
case $OSTYPE in
msys* | cygwin*) bin=$venv/Scripts ;;
*) bin=$venv/bin ;;
esac

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "stego needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
    return 2
}

# install [EXTRA]: make .venv if needed, and install again only when pyproject.toml has changed.
install() {
    local extra=${1:-} python
    local stamp=$venv/installed${extra:+-$extra}.toml
    if [[ ! -x $bin/pip ]]; then
        python=$(find_python)
        "$python" -m venv "$venv"
    fi
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        echo "Installing into $venv (torch is large: the first time takes minutes)" >&2
        (cd "$root" && "$bin/python" -m pip install --quiet --editable ".${extra:+[$extra]}")
        cp "$root/pyproject.toml" "$stamp"
    fi
}
