"""The host key, for clients that must be told it, and a wrong one to show that they check it."""


def known_hosts(box, host="demo.sbx"):
    """A known_hosts file with the line that sbx prints."""
    path = box.root / "known_hosts"
    path.write_text(box.sbx("ssh", "known-hosts", host).stdout)
    return path


def new_key(box, name, kind="ssh-ed25519"):
    """The path of a private key that sbx has never seen. Its public half ends in .pub."""
    path = box.root / name
    box.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", path])
    return path


def wrong_known_hosts(box, host="demo.sbx"):
    """A known_hosts file with another key of the right type."""
    kind = known_hosts(box).read_text().split()[1]
    key = new_key(box, "impostor", kind).with_suffix(".pub").read_text().strip()
    path = box.root / "wrong_known_hosts"
    path.write_text(f"{host} {key}\n")
    return path


def fingerprint(box, known_hosts_file):
    return box.run(["ssh-keygen", "-l", "-f", known_hosts_file]).stdout.split()[1]
