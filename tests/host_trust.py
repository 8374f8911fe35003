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
    """A known_hosts file with another key of each of the server's types."""
    kinds = [line.split()[1] for line in known_hosts(box).read_text().splitlines()]
    keys = [new_key(box, f"impostor-{kind}", kind).with_suffix(".pub") for kind in kinds]
    path = box.root / "wrong_known_hosts"
    path.write_text("".join(f"{host} {key.read_text()}" for key in keys))
    return path


def fingerprint(box, known_hosts_file):
    return box.run(["ssh-keygen", "-l", "-f", known_hosts_file]).stdout.split()[1]
