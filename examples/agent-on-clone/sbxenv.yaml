# Copy this to the top of a git repository. The agent works on a private clone, and can use your
# GitHub token without seeing it. Get its commits with: git fetch sandbox-agent
schemaVersion: "1"
name: agent
agent: codex

workspace:
  path: .
  clone: true

secrets:
  github:
    command: gh auth token
    refresh: 30m
