#!/bin/sh
# Plays Claude Code's part against a running plane (`fleetward serve`), and prints the hook's
# answers. The commands below are only asked about; none is run.
set -eu

session="example-$$"

ask() {
  printf '\n%s\n  ' "$1"
  fleetward hook claude-code --holds keyboard <<JSON
{"hook_event_name": "PreToolUse", "session_id": "$session", "cwd": "/home/dev/shop",
 "tool_name": "Bash", "tool_input": {"command": "$1"}}
JSON
}

ask 'cargo test'
ask 'git push --force origin main'
ask 'rm -rf /'

fleetward kill --run "$session" --reason 'That is enough for today.' --wait 0 >/dev/null
ask 'cargo test'
