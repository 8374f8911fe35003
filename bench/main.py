"""Compares an installed sbx with its peers, and prints Markdown. bench/run starts it."""

import argparse
import os
import re
from pathlib import Path

import network_rows
import peers
import sandbox_rows
import ssh_rows
from ground import Site
from table import markdown

HEADINGS = {
    peers.SBX: "sbx",
    peers.DEFAULT_SSHD: "sshd, defaults",
    peers.TUNED_SSHD: "tuned `sshd -i`",
    peers.CONTROL: "the same again",
    peers.MASTER: "behind ControlMaster",
}


def machine(site: Site) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    version = site.output(["sh", "-c", "ssh -V 2>&1"]).split()[0]
    return f"{os.cpu_count()} cores of {model[0]}, {version}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where sbx is installed")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", default="", help="a regular expression for the rows' titles")
    options = parser.parse_args()
    site = Site(options.prefix.resolve())
    tables = []
    try:
        ssh_rows.make_inputs(site)
        peers.start_peers(site)
        for group in (ssh_rows, network_rows, sandbox_rows):
            rows = [row for row in group.ROWS if re.search(options.only, row.title)]
            if rows:
                group.prepare(site)
                for row in rows:
                    row.run(site, options.rounds)
                tables.append(markdown(rows, HEADINGS))
        print(f"{machine(site)}, {options.rounds} rounds.", *tables, sep="\n\n")
    finally:
        site.close()


if __name__ == "__main__":
    main()
