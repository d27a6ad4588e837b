# The agents that `skillway setup` writes settings for. Their install scripts are skipped, so that none of their code
# runs here: the tests start them only in a network namespace that has nothing but loopback.
apt_install iproute2 util-linux
command -v npm >/dev/null || apt_install npm
export SKILLWAY_TEST_AGENTS="$CI_TOOLS/agents/node_modules"
agents="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0"
if [ "$(cat "$CI_TOOLS/agents/installed" 2>/dev/null)" != "$agents" ]; then
    # shellcheck disable=SC2086
    npm install --prefix "$CI_TOOLS/agents" --ignore-scripts --no-audit --no-fund --loglevel error $agents
    echo "$agents" >"$CI_TOOLS/agents/installed"
fi
