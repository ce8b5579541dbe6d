"""The guest clones a git URL, builds and runs meson install; then the main job."""

from cycle import ride_outage
from guest import UNIT, check, fabric_up, run, show, unit_property
from jobs import Ring

run("""mkdir /tmp/origin
    cd /tmp/origin
    tar xf /lab/source.tar.gz --strip-components=1
    git init -q
    git add .
    git -c user.name=lab -c user.email=lab@localhost commit -qm source""")
show("git clone -q file:///tmp/origin /tmp/psm-quiesce")
run("cd /tmp/psm-quiesce; meson setup build; meson install -C build", limit=3000)
show(f"systemctl daemon-reload; systemctl enable --now {UNIT}")
check("/usr/local/sbin/psm-quiesced" in unit_property("ExecStart"), "the unit runs what was built")
fabric_up()
ring = Ring()
ride_outage(ring)
ring.finish()
