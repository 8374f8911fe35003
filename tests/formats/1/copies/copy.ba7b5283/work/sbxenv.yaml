schemaVersion: "1"
agent: shell
name: demo
workspace: .
env: {COLOUR: green}
secrets:
  github: {value: sample-github}
mcp:
  servers: [{name: echo, command: /usr/bin/cat}]
