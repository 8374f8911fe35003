# `sbx env run` serves this folder from a sandbox, at http://localhost:8080.
schemaVersion: "1"
agent: shell
name: web-app
workspace: .

args:
  port:
    description: The port on your machine
    default: "8080"
    pattern: "[0-9]+"

ports:
  - sandbox: 3000
    host: ${{ env.args.port }}

env:
  PYTHONUNBUFFERED: "1"

entrypoint: [python3, -m, http.server, "3000"]
