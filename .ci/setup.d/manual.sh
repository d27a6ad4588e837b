# shellcheck shell=bash
# The manual's examples call these.
apt_install curl jq
