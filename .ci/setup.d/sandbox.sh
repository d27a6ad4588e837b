# Programs that the sandbox's tests run inside it. They are system packages, so that a second user can run them too.
apt_install chromium curl git openssl python3-numpy python3-requests python3-venv
command -v node >/dev/null || apt_install nodejs
