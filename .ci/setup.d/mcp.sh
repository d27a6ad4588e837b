# The official MCP clients, the conformance suite with the Node that it needs, and the skill format's validator.
# They have folders of their own, so that their dependencies decide nothing for other tools.
export SKILLWAY_MCP_TOOLS="$CI_TOOLS/mcp"
mkdir -p "$SKILLWAY_MCP_TOOLS"
command -v npm >/dev/null || apt_install nodejs npm
command -v ps >/dev/null || apt_install procps
[ -x "$SKILLWAY_MCP_TOOLS/venv/bin/pip" ] || python3 -m venv "$SKILLWAY_MCP_TOOLS/venv"
"$SKILLWAY_MCP_TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check 'mcp>=2,<3' skills-ref==0.1.1 fastmcp==4.2.12
[ -d "$SKILLWAY_MCP_TOOLS/node_modules/@modelcontextprotocol/conformance" ] ||
    npm install --silent --no-audit --no-fund --prefix "$SKILLWAY_MCP_TOOLS" \
        @modelcontextprotocol/client@2 @modelcontextprotocol/conformance@0.2.0-alpha.12 node@22
