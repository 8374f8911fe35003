# The agent reaches a folder of notes through a server on your machine, with no mount.
#
#   npm install --global @modelcontextprotocol/server-filesystem
#   sbx env run --env-arg notes=$HOME/notes
schemaVersion: "1"
name: notes
agent: ${{ env.args.agent }}
workspace: .

args:
  agent:
    default: claude
    enum: [claude, codex, copilot, opencode, shell]
  notes:
    description: The folder that the server may read and write
    required: true
    pattern: /.+

mcp:
  servers:
    - name: notes
      command: mcp-server-filesystem
      args: ["${{ env.args.notes }}"]
