# uv installs scripts' inline dependencies, and the official MCP SDK is the server that the `mcp` runner is tested with.
pip_install uv mcp
export SKILLWAY_TEST_MCP_PYTHON="$CI_TOOLS/venv/bin/python"
