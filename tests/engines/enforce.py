#!/usr/bin/python3
"""
A CNI plug-in that stands for a network that enforces policies, in the namespace `shut` alone.

It knows the one kind that sbx makes: a new pod that a policy selects for egress loses its routes.
"""

import json
import os
import subprocess
import sys


def is_shut(config, pod):
    def get(*words):
        argv = ["kubectl", "--kubeconfig", config["kubeconfig"], "--cache-dir=/run/kubectl", "get"]
        return json.loads(subprocess.check_output([*argv, "-n", "shut", "-ojson", *words]))

    labels = get("pod", pod)["metadata"].get("labels", {}).items()
    return any(
        "Egress" in spec["policyTypes"]
        and not spec.get("egress")
        and spec["podSelector"].get("matchLabels", {}).items() <= labels
        for spec in (policy["spec"] for policy in get("networkpolicies")["items"])
    )


def main():
    config = json.load(sys.stdin)
    if os.environ["CNI_COMMAND"] == "VERSION":
        print(json.dumps({"cniVersion": "0.4.0", "supportedVersions": ["0.4.0"]}))
    if os.environ["CNI_COMMAND"] != "ADD":
        return
    about = dict(pair.split("=", 1) for pair in os.environ["CNI_ARGS"].split(";"))
    if about["K8S_POD_NAMESPACE"] == "shut" and is_shut(config, about["K8S_POD_NAME"]):
        inside = ["nsenter", f"--net={os.environ['CNI_NETNS']}"]
        subprocess.run([*inside, "ip", "route", "flush", "dev", "eth0"], check=True)
    print(json.dumps(config["prevResult"]))


main()
