schemaVersion: "2"
kind: sandbox
name: shell
displayName: A login shell
