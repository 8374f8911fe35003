schemaVersion: "2"
kind: sandbox
name: opencode
displayName: OpenCode
sandbox:
  entrypoint: [opencode]
agentInstructions:
  filename: .config/opencode/AGENTS.md
permissions:
  network:
    allow: ["opencode.ai:443", "models.dev:443"]
sbx:
  sharedInstall: npm install --global --prefix /opt/sbx-agent --no-fund --no-audit --no-update-notifier --allow-scripts=opencode-ai opencode-ai
  skills: [.config/opencode/AGENTS.md, .config/opencode/skills, .agents/skills]
