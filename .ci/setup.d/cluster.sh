# The two servers of a cluster.
apt_install postgresql procps util-linux curl
if [ ! -x "$CI_TOOLS/temporal/bin/temporal" ]; then
    micromamba create --yes --quiet --prefix "$CI_TOOLS/temporal" --channel conda-forge temporalio-cli
fi
export PATH="$PATH:$CI_TOOLS/temporal/bin"
