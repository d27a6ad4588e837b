# Sourced: installs what the linters and tests need, and puts it on PATH. Each file in setup.d serves one area.

apt_install() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

pip_install() {
    "$CI_TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

export CI_TOOLS="${CI_TOOLS:-$HOME/.cache/skillway-ci}"
mkdir -p "$CI_TOOLS"
[ -x "$CI_TOOLS/venv/bin/pip" ] || python3 -m venv "$CI_TOOLS/venv"
export PATH="$CI_TOOLS/venv/bin:$PATH"

{ cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1 || rustup component add clippy rustfmt
pip_install ruff mypy

for script in .ci/setup.d/*.sh; do
    # shellcheck disable=SC1090
    source "$script"
done
