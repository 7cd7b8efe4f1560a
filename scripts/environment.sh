# Sourced by the other scripts: `use_environment EXTRAS` installs shapewise into .venv, with those
# extras, and activates it. It installs again only when the C++ or the project's settings change.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_environment() {
    local venv="$root/.venv" python="${PYTHON:-python3}" sources extra stale=
    if [ ! -x "$venv/bin/pip" ]; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "shapewise needs Python 3.11 or newer; set PYTHON to one" >&2
            exit 2
        fi
        "$python" -m venv "$venv"
    fi
    export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH"

    sources=$(cd "$root" && find native CMakeLists.txt pyproject.toml -type f -exec cksum {} + | sort)
    for extra in ${1//,/ }; do
        if [ "$sources" != "$(cat "$venv/installed-$extra" 2>/dev/null)" ]; then stale=yes; fi
    done
    if [ -n "$stale" ]; then
        echo "Building shapewise and installing its '$1' dependencies into .venv" >&2
        (cd "$root" && python -m pip install --quiet --editable ".[$1]")
        for extra in ${1//,/ }; do echo "$sources" >"$venv/installed-$extra"; done
    fi
}
