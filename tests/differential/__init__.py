"""Runs the same cases against OpenSSH's sshd and sbx. table.py says how to add one."""
