# Sourced by demo and test: installs kblame with one of its extras in .venv, and activates that.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
environment=${KBLAME_VENV:-$project/.venv}
# Without cached bytecode, every test job would spend seconds compiling PyTorch's sources.
unset PYTHONDONTWRITEBYTECODE

install_kblame() {
    [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
    source "$environment/bin/activate"
    # uv unpacks PyTorch's gigabytes several times faster than pip does.
    command -v uv >/dev/null && uv --version >/dev/null 2>&1 || pip install --quiet uv
    echo "Installing kblame[$1] in $environment"
    UV_NATIVE_TLS=1 uv pip install --quiet --reinstall-package kblame "$project[$1]"
}
