schemaVersion: "2"
kind: sandbox
name: copilot
displayName: GitHub Copilot CLI
sandbox:
  entrypoint: [copilot, --allow-all-tools]
agentInstructions:
  filename: .copilot/copilot-instructions.md
sbx:
  sharedInstall: npm install --global --prefix /opt/sbx-agent --no-fund --no-audit --no-update-notifier @github/copilot
  skills: [.copilot/copilot-instructions.md, .copilot/skills, .copilot/agents]
