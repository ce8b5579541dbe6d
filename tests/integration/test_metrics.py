"""metrics.prom."""

import re

import pytest

from console import check_metrics, job_rank, metrics, outage, says
from fabric import Device
from node import RUN, TOP, Node, until

PORT = 'device="hfi1_0",port="1"'


@pytest.mark.parametrize(("mode", "other"), [("enforce", "observe"), ("observe", "enforce")])
def test_an_outage_counts_under_its_mode(node: Node, hfi: Device, mode: str, other: str) -> None:
    seconds = f'stopped_seconds_total{{mode="{mode}",cause="link"}}'
    node.configure(mode=mode, interval="1h")
    node.start()
    for _ in range(2):
        job_rank(node, "1")
    hfi.down()
    until(lambda: metrics()[seconds] > 0.5, "seconds to rise with no transition")
    assert metrics().items() >= {
        "up": 1,
        f'mode{{mode="{mode}"}}': 1,
        f'port_state{{{PORT},state="down"}}': 1,
        f'port_state{{{PORT},state="active"}}': 0,
        f'port_outages_total{{{PORT},mode="{mode}"}}': 1,
        "ranks": 2,
        f'ranks_stopped{{mode="{mode}"}}': 2,
    }.items()

    hfi.up()
    until(lambda: metrics()[f'outage_duration_seconds_bucket{{mode="{mode}",le="70"}}'] == 1)
    node.stop()
    final = metrics()
    length = final[f'outage_duration_seconds_sum{{mode="{mode}"}}']
    assert final[seconds] == pytest.approx(length, rel=0.5), "for the job, not for each rank"
    assert final["up"] == final[f'ranks_stopped{{mode="{mode}"}}'] == 0
    assert not any(value for name, value in final.items() if other in name)
    assert (RUN / "metrics.prom").stat().st_mode & 0o777 == 0o644
    check_metrics()


def test_drills_are_not_counted_and_holds_are_no_outage(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    before = until(lambda: metrics() if metrics()["ranks"] else {})
    says(node, "drill", "hfi1_0", "--for", "1h")
    until(rank.stopped)
    says(node, "mode", "default")  # which writes them before it answers
    assert metrics() == before

    says(node, "release")
    says(node, "hold", "--for", "1h")
    held = 'stopped_seconds_total{mode="enforce",cause="hold"}'
    until(lambda: metrics()[held])
    changed = {name for name, _ in metrics().items() - before.items()}
    assert changed == {held, "holds", 'ranks_stopped{mode="enforce"}'}


def test_a_port_that_has_gone_is_down_until_cleared(node: Node, hfi: Device) -> None:
    node.start()
    hfi.begin_removal()
    hfi.end_removal()
    node.logged("is gone")
    until(lambda: metrics()[f'port_state{{{PORT},state="down"}}'])
    says(node, "clear", "hfi1_0")
    assert not any(PORT in name for name in metrics())
    check_metrics()


def test_the_manual_and_the_alerts_name_the_real_series(node: Node, hfi: Device) -> None:
    node.start()
    outage(node, hfi)
    text = (RUN / "metrics.prom").read_text()
    manual, alerts = (
        set(re.findall(r"psm_quiesce_(\w+)", (TOP / file).read_text()))
        for file in ("man/psm-quiesced.8.scd", "conf/alerts.yml")
    )
    assert manual == set(re.findall(r"# TYPE psm_quiesce_(\w+)", text))
    assert alerts and alerts <= {name.partition("{")[0] for name in metrics()}
