# shellcheck shell=sh
# The package installs and starts the service, keeps samples and settings through an upgrade, and purges.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

config=/etc/perfconv/perfconvd.conf
main_pid() {
    systemctl show --value --property=MainPID perfconvd
}

# Whatever `make install` and other checks left would hide what the package lacks.
make -C /src uninstall
rm -rf /etc/perfconv /var/lib/perfconv /etc/systemd/system/perfconvd.service.d
sed -i '/^perfconv:/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow
systemctl daemon-reload
systemctl reset-failed

dpkg --install /src/perfconv.deb
systemctl is-enabled perfconvd
systemctl is-active perfconvd
first=$(main_pid)
[ "$(readlink "/proc/$first/exe")" = /usr/bin/perfconvd ]
[ "$(ps -o user= -p "$first")" = perfconv ]

spinner 1000 &
pid=$!
wait
perfconvctl export --format folded --pid "$pid" | sort >before
grep -q ';main;a;b' before

echo 'label = edited=yes' >>$config
dpkg --install /src/perfconv.deb
systemctl is-active perfconvd
[ "$(main_pid)" != "$first" ]
grep -q edited=yes $config
perfconvctl export --format folded --pid "$pid" | sort >after
cmp before after

dpkg --listfiles perfconv | while read -r path; do [ -d "$path" ] || echo "$path"; done >files
dpkg --remove perfconv
[ "$(main_pid)" = 0 ]
[ -e $config ]
[ -n "$(ls /var/lib/perfconv)" ]

dpkg --purge perfconv
while read -r path; do [ ! -e "$path" ]; done <files
[ ! -e /etc/perfconv ]
[ ! -e /var/lib/perfconv ]
[ -z "$(find /etc/systemd -name 'perfconvd*')" ]
