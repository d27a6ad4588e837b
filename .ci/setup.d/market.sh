# The installer behind `npx skills add`, which a test points at a local server.
export SKILLWAY_TEST_SKILLS_CLI="$CI_TOOLS/skills-cli/node_modules/.bin/skills"
[ -x "$SKILLWAY_TEST_SKILLS_CLI" ] || npm install --silent --no-audit --no-fund --prefix "$CI_TOOLS/skills-cli" skills@1.5.18
