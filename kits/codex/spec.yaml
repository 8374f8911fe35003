schemaVersion: "2"
kind: sandbox
name: codex
displayName: Codex
sandbox:
  entrypoint: [codex, --dangerously-bypass-approvals-and-sandbox]
agentInstructions:
  filename: .codex/AGENTS.md
sbx:
  sharedInstall: npm install --global --prefix /opt/sbx-agent --no-fund --no-audit --no-update-notifier @openai/codex
  skills: [.codex/AGENTS.md, .codex/skills, .codex/prompts, .agents/skills]
