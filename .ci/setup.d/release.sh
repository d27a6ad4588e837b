# The linters of the release workflow, the dependencies and the shell scripts; the shells that completions are tried in;
# and what `installs` needs.
apt_install fish shellcheck util-linux zsh
pip_install maturin
if [ ! -x "$CI_TOOLS/release/bin/cargo-deny" ]; then
    micromamba create --yes --quiet --prefix "$CI_TOOLS/release" --channel conda-forge actionlint cargo-deny
fi
export PATH="$PATH:$CI_TOOLS/release/bin"
