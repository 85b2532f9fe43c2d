# Usage: log.sh FILE COMMAND...
# Keeps what the command prints, and whether it succeeds, for a test to read.
log=$1
shift
if "$@" >"$log" 2>&1; then echo accepted >>"$log"; fi
