"""Runs rdma-mapctl doctor in the lab, and follows its advice."""

from typing import Any

from support.harness import ctl_json, run, wait_equal

JUMBO = "link set {0} mtu 9000 ; link set {0}p mtu 9000\n"


def report(*options: Any, **more: Any) -> dict[str, list[Any]]:
    return ctl_json("doctor", *options, status=None, **more)


def ids(*options: Any, **more: Any) -> list[str]:
    return [finding["id"] for finding in report(*options, **more)["findings"]]


def note_ids(*options: Any, **more: Any) -> list[str]:
    return [note["id"] for note in report(*options, **more)["notes"]]


def follow(finding: dict[str, Any], fill: dict[str, str], prefix: tuple[str, ...] = ()) -> None:
    """Runs the commands of @finding, with the words in capitals replaced as @fill says."""
    script = "".join(f"{line}\n" for line in finding["commands"])
    assert script, f"no commands: {finding}"
    for word, value in fill.items():
        assert word in script, f"no {word} in: {script}"
        script = script.replace(word, value)
    run(*prefix, "sh", "-e", stdin=script)


def cure(*wanted: str, fill: dict[str, str] = {}, left: tuple[str, ...] = (), **more: Any) -> list[dict[str, Any]]:
    """Waits for the findings @wanted and @left, follows the former, and waits for @left alone."""
    wait_equal(lambda: sorted(ids(**more)), sorted(wanted + left))
    findings = [finding for finding in report(**more)["findings"] if finding["id"] in wanted]
    for finding in findings:
        follow(finding, fill)
    wait_equal(lambda: sorted(ids(**more)), sorted(left))
    return findings
