#!/usr/bin/env bash
# Runs the test in tests/suite/sharing/hosts/gitea.rs, against a real Gitea on loopback.
#
# usage: scripts/gitea.sh [TEST OPTIONS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/tools.sh gitea
export AGENT_MAIL_TEST_GITEA=${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/gitea/bin/gitea
exec cargo test --locked --test suite sharing::hosts::gitea -- --ignored "$@"
