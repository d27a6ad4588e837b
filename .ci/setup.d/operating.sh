# The official OTLP message classes decode our spans, and promtool checks /metrics.
pip_install 'opentelemetry-proto~=1.40'
# Installing the package would also set up a server.
if ! command -v promtool >/dev/null; then
    apt-get update -qq
    promtool_work=$(mktemp -d)
    (cd "$promtool_work" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb files)
    install "$promtool_work/files/usr/bin/promtool" "$CI_TOOLS/venv/bin/"
    rm -r "$promtool_work"
fi
