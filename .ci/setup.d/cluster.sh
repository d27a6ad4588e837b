# The two servers of a cluster.
# nginx stands in front of Temporal for the tests of TLS and API keys, which its development server lacks.
apt_install postgresql procps util-linux curl nginx openssl
if [ ! -x "$CI_TOOLS/temporal/bin/temporal" ]; then
    micromamba create --yes --quiet --prefix "$CI_TOOLS/temporal" --channel conda-forge temporalio-cli
fi
export PATH="$PATH:$CI_TOOLS/temporal/bin"
