"""The shipped alerts, under promtool and then in a real Prometheus that scrapes a node_exporter."""

import json
import re
import signal
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from console import job_rank, metrics, promtool
from fabric import Device
from node import BIN, PATIENCE, RUN, SCRATCH, TOP, Node, await_stop, until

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


def api(path: str, **parameters: str) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{PROMETHEUS}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
    with direct.open(url, timeout=PATIENCE) as reply:
        return json.load(reply)["data"]


def firing() -> set[str] | None:
    try:
        alerts = api("alerts")["alerts"]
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


def values(query: str) -> list[float]:
    """With Grafana's variables filled in."""
    for variable, value in {"$instance": ".*", "$__range": "10m", "$__rate_interval": "10m"}.items():
        query = query.replace(variable, value)
    return [float(series["value"][1]) for series in api("query", query=query)["result"]]


def test_every_panel_and_alert_on_a_troubled_node(node: Node, hfi: Device) -> None:
    second = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.configure("[ports]\nflap_limit = 1", interval="1h")
    node.start()
    start_monitoring(node)
    until(lambda: firing() is not None and values("psm_quiesce_up"), "the first scrape")

    lives, dies = job_rank(node, "1"), job_rank(node, "2")
    hfi.down()
    await_stop(lives, dies)
    dies.kill()
    node.forgets(dies)
    until(lambda: metrics()['port_down_seconds_total{device="hfi1_0",port="1"}'])
    hfi.write("rate", "25 Gb/sec (1X EDR)")
    hfi.up()
    second.down()
    node.logged("hfi1_1:1 is flapping")
    node.ask("hold", "--for", "1h")
    until(lambda: values("psm_quiesce_holds") == [1])
    await_alerts("PortDown", "PortFlapping", "PortDegraded", "JobsExited")

    panels = json.loads((TOP / "conf/grafana.json").read_text())["panels"]
    shown = {p["title"]: [v for target in p["targets"] for v in values(target["expr"])] for p in panels}
    assert all(shown.values()), shown
    assert [shown[panel["title"]] for panel in panels[:6]] == [[0], [1], [2], [1], [0], [1]]
    assert sorted(map(bool, shown["Jobs that survived and exited"])) == [False, False, True, True]
    assert list(map(bool, shown["Outages either side of 70 s"])) == [True, False]
    assert sorted(shown["Links that need attention"]) == [1, 2]
    assert api("label/instance/values", **{"match[]": "psm_quiesce_up"}) == [EXPORTER]

    # An alert that has not fired must still be about series that are there.
    for rule in api("rules")["groups"][0]["rules"]:
        assert rule["health"] == "ok"
        for selector in re.findall(r"(?:psm_quiesce|node)_\w+(?:\{[^}]*\})?", rule["query"]):
            assert values(selector), selector
