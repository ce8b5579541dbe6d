"""The shipped alerts, under promtool and then in a real Prometheus that scrapes a node_exporter."""

import json
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from console import promtool
from fabric import Device
from node import BIN, PATIENCE, RUN, SCRATCH, TOP, Node, until

# Both are on the loopback of the sandbox's own network namespace.
EXPORTER, PROMETHEUS = "127.0.0.1:9100", "127.0.0.1:9090"


def test_each_rule_fires_where_it_should_and_nowhere_else() -> None:
    promtool("check", "rules", TOP / "conf/alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts-test.yml"))


def start_monitoring(node: Node) -> None:
    """With the shipped rules, less the minutes that they wait before they fire."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (SCRATCH / "alerts.yml").write_text(re.sub(r" +for: .*", "", (TOP / "conf/alerts.yml").read_text()))
    (SCRATCH / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "250ms"},
        "rule_files": ["alerts.yml"],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [EXPORTER]}]}],
    }))
    node.spawn("prometheus-node-exporter", f"--web.listen-address={EXPORTER}",
               "--collector.disable-defaults", "--collector.textfile",
               f"--collector.textfile.directory={RUN}", user=2000)
    node.spawn("prometheus", f"--web.listen-address={PROMETHEUS}",
               f"--config.file={SCRATCH}/prometheus.yml", f"--storage.tsdb.path={SCRATCH}/data")


def firing() -> set[str] | None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{PROMETHEUS}/api/v1/alerts", timeout=PATIENCE) as reply:
            alerts = json.load(reply)["data"]["alerts"]
    except OSError:  # it is still starting
        return None
    return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}


def await_alerts(*names: str) -> None:
    wanted = {f"PsmQuiesce{name}" for name in names}
    until(lambda: firing() == wanted, f"just these alerts: {wanted}", 2 * PATIENCE)


def test_unprotected_is_never_silent(node: Node, hfi: Device) -> None:
    start_monitoring(node)
    await_alerts("Absent")
    node.start()
    await_alerts()
    node.spawn("runuser", "-u", "root", "--", BIN / "rank", hfi.node)
    hfi.down()
    await_alerts("PortDown", "RanksUnprotected")

    node.tool("hold", "--maintenance", "--for", "1h")
    await_alerts("RanksUnprotected")

    node.stop(signal.SIGKILL)
    node.ask("resume-all", "--unless-running")  # as the unit does
    await_alerts("Stopped")
