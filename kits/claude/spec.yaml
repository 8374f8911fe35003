schemaVersion: "2"
kind: sandbox
name: claude
displayName: Claude Code
sandbox:
  entrypoint: [claude, --dangerously-skip-permissions]
agentInstructions:
  filename: .claude/CLAUDE.md
environment:
  variables:
    IS_SANDBOX: "1"
    DISABLE_AUTOUPDATER: "1"
setup:
  files:
    - path: /home/agent/.claude.json
      description: Skips the sign-in screen, since a secret signs it in.
      content: '{"hasCompletedOnboarding": true}'
      onlyIfMissing: true
sbx:
  sharedInstall: npm install --global --prefix /opt/sbx-agent --no-fund --no-audit --no-update-notifier --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code
  skills: [.claude/CLAUDE.md, .claude/rules, .claude/skills, .claude/commands, .claude/agents]
