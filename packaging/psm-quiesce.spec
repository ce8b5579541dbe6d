# Built on Debian by tools/package, and installed there by tools/rhel8; not tried on RHEL.
# It uses no distribution's macros.
%global unitdir /usr/lib/systemd/system

Name:           psm-quiesce
Version:        0.2.0
Release:        1%{?dist}
Summary:        Stop PSM jobs while their InfiniBand or Omni-Path link is down
License:        None declared yet
Packager:       psm-quiesce maintainers <maintainers@users.noreply.psmquiesce.example>
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  meson >= 0.58
BuildRequires:  scdoc
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(jansson) >= 2.11
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libnl-3.0)
BuildRequires:  pkgconfig(libsystemd) >= 239
Requires:       (jansson >= 2.11 or libjansson4 >= 2.11)
Requires(post,postun): coreutils grep

%description
PSM libraries send from user space and spin while they wait. This daemon stops
the processes that use them when their port leaves Active, lets them run at
intervals so that their own timeouts still work, and resumes them when the
port is back.

The package also has the operator's tool, hooks for Slurm and PBS, and a
checker for credit loops in a fabric's routes. Installing it enables and
starts nothing.

%prep
%setup -q

%build
CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}" meson setup --buildtype=plain \
    --prefix=%{_prefix} --sbindir=%{_sbindir} --libexecdir=/usr/libexec \
    --sysconfdir=%{_sysconfdir} -Dwerror=false -Dunitdir=%{unitdir} build
meson compile -C build

%install
DESTDIR=%{buildroot} meson install -C build
install -d %{buildroot}%{_sysconfdir}/%{name}/%{name}.conf.d
install -m 644 conf/%{name}.conf %{buildroot}%{_sysconfdir}/%{name}/

# No preset is applied: the site decides when jobs may be stopped.
%post -f packaging/before-restart.sh

%posttrans
[ ! -d /run/systemd/system ] || systemctl try-restart psm-quiesced.service psm-quiesce-slurm.service || true

%preun -f packaging/before-removal.sh
[ "$1" -eq 0 ] || exit 0
systemctl --no-reload disable psm-quiesced.service psm-quiesce-slurm.service 2>/dev/null || true

%postun -f packaging/after-removal.sh
[ "$1" -eq 0 ] || exit 0
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true

%files
%dir %{_sysconfdir}/%{name}
%dir %{_sysconfdir}/%{name}/%{name}.conf.d
%config(noreplace) %{_sysconfdir}/%{name}/%{name}.conf
%{_bindir}/psm-quiesce*
%{_sbindir}/psm-quiesced
%{_sbindir}/psm-quiesce-slurm
/usr/libexec/%{name}
%{unitdir}/psm-quiesced.service
%{unitdir}/psm-quiesce-slurm.service
%{_datadir}/%{name}
%doc %{_datadir}/doc/%{name}
%{_datadir}/bash-completion/completions/*
%{_mandir}/man*/*

%changelog
* Mon Jan 04 2027 psm-quiesce maintainers <maintainers@users.noreply.psmquiesce.example> - 0.2.0-1
- See docs/CHANGELOG.md, which has the upgrade steps.

* Sat Jan 02 2027 psm-quiesce maintainers <maintainers@users.noreply.psmquiesce.example> - 0.1.0-1
- First release.
