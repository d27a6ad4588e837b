# The console's tests drive the system's Chromium through Playwright.
apt_install chromium
pip_install 'playwright~=1.55'
