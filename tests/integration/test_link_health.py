"""What check makes of a link's rate, its device files, and its past before a reboot."""

import os

from console import USER, says
from fabric import RATE, Device
from node import STATE, Node, until

SLOW = "25 Gb/sec (1X EDR)"


def verdict(node: Node) -> str:
    return node.tool("check").stdout.strip()


def retrain(node: Node, device: Device, rate: str) -> None:
    device.down()
    until(lambda: str(node.ports()[f"{device.name}:1"]["state"]) == "down")
    device.write("rate", rate)
    device.up()


def remembers(text: str) -> None:
    until(lambda: (STATE / "ports.json").exists() and text in (STATE / "ports.json").read_text())


def boot(node: Node) -> None:
    """Returns once the daemon has read what is remembered, after which it writes that anew."""
    before = (STATE / "ports.json").stat().st_ino
    node.start()
    until(lambda: (STATE / "ports.json").stat().st_ino != before)


def test_a_link_that_came_back_slower_fails_until_clear(node: Node, hfi: Device) -> None:
    node.start()
    remembers(RATE)
    retrain(node, hfi, SLOW)
    assert verdict(node).startswith(f"FAIL: hfi1_0:1 runs at {SLOW}, and has run at {RATE}")
    assert "degraded" in says(node, "status", "--brief") and len(node.events("port-degraded")) == 1
    assert node.tool("wait-active", "--timeout", "0").returncode == 0
    node.stop()
    assert "has run at" in verdict(node)
    node.reboot()
    boot(node)
    assert "has run at" in verdict(node)
    node.ask("clear", "hfi1_0")
    remembers(SLOW)
    node.reboot()
    boot(node)
    assert verdict(node).startswith("OK")


def test_a_port_that_was_active_before_the_boot_is_expected(node: Node, hfi: Device) -> None:
    second = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.fabric.add("hfi1_2", states=("down",), node="/dev/hfi1_2")
    node.start()
    node.ask("check")
    node.stop()
    node.reboot()
    second.down()
    boot(node)
    assert verdict(node).startswith("FAIL: hfi1_1:1 is down") and "hfi1_2" not in verdict(node)

    node.reboot()
    second.begin_removal()
    second.end_removal()
    boot(node)
    assert verdict(node).startswith("FAIL: hfi1_1:1 is missing")
    node.ask("clear", "hfi1_1")
    assert verdict(node).startswith("OK")


def test_an_adapter_is_missed_though_the_next_has_taken_its_name(node: Node, hfi: Device) -> None:
    second = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start()
    node.ask("check")
    remembers("0xb8599f0300000001")
    remembers("0xb8599f0300000005")
    node.reboot()
    second.begin_removal()
    second.end_removal()
    hfi.set_guid(0xB8599F0300000005)
    boot(node)
    assert verdict(node).startswith("FAIL: hfi1_1:1 is missing")
    node.ask("clear", "hfi1_1")
    assert verdict(node).startswith("OK")


def test_maintenance_excuses_no_fault_of_an_active_port(node: Node, hfi: Device) -> None:
    node.start()
    remembers(RATE)
    node.ask("hold", "--maintenance", "--for", "1h")
    retrain(node, hfi, SLOW)
    assert verdict(node).startswith(f"FAIL: hfi1_0:1 runs at {SLOW}")
    node.ask("clear", "hfi1_0")
    os.unlink(hfi.node)
    assert verdict(node).startswith(f"FAIL: hfi1_0:1 has no {hfi.node}")


def test_a_replaced_adapter_starts_afresh(node: Node, hfi: Device) -> None:
    node.start()
    remembers(RATE)
    node.reboot()
    hfi.set_guid(0x0011750101234567)
    hfi.write("rate", SLOW)
    boot(node)
    assert verdict(node).startswith("OK")


def test_a_replaced_adapter_with_no_link_is_not_expected(node: Node, hfi: Device) -> None:
    second = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start()
    remembers("0xb8599f0300000005")
    node.reboot()
    second.set_guid(0x0011750101234567)
    second.down()
    boot(node)
    # Unlike root's, this check has no port read again.
    until(lambda: node.tool("check", user=USER).returncode == 0)


def test_missing_device_files_fail_a_port_of_the_fabric(node: Node, hfi: Device) -> None:
    node.start()
    for path in hfi.node, hfi.uverbs_node:
        os.rename(path, "/dev/aside")
        assert verdict(node).startswith(f"FAIL: hfi1_0:1 has no {path}")
        os.rename("/dev/aside", path)
    until(lambda: verdict(node).startswith("OK"))


def test_an_ethernet_port_is_not_judged_by_its_rate_or_its_past(node: Node) -> None:
    roce = node.fabric.add("mlx5_0", node="", driver="mlx5_core")
    (roce.path / "ports/1/link_layer").write_text("Ethernet\n")
    os.unlink(roce.uverbs_node)
    node.start()
    node.ask("check")
    retrain(node, roce, SLOW)
    assert verdict(node).startswith("OK")
    node.stop()
    assert "mlx5_0" not in (STATE / "ports.json").read_text()


def test_the_flag_of_a_quiet_port_expires_with_or_without_a_daemon(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nflap_limit = 1\nflap_clear_after = 500ms")
    node.start()
    retrain(node, hfi, RATE)
    node.logged("is flapping")
    node.logged("is no longer flagged")
    assert verdict(node).startswith("OK")
    retrain(node, hfi, RATE)
    until(lambda: len(node.events("port-flapping")) == 2)
    node.stop()
    until(lambda: verdict(node).startswith("OK"))
