#!/usr/bin/env bash
# Installed as /usr/local/bin/platewatch. Under sudo, what concerns the service runs as the service does: as its user,
# in its sandbox, with its settings and its cache. So `doctor` fails where the service would.
set -euo pipefail

root=${DESTDIR:-}
program=$root/opt/platewatch/bin/platewatch
[[ $(id -u) == 0 && ${1:-} =~ ^(doctor|engine|report|meals)$ ]] || exec "$program" "$@"

properties=()
while read -r line; do
    properties+=("--property=$line")
done < <(sed -n '/^\[Service\]/,/^\[Install\]/p' "$root/etc/systemd/system/platewatch.service" |
    grep -E '^[A-Za-z]+=' | grep -Ev '^(Type|ExecStart|Timeout[A-Za-z]*|WatchdogSec|Restart|RestartSec)=')
# systemd would expand a $ in an argument.
exec systemd-run --quiet --pipe --wait --collect "${properties[@]}" \
    "--setenv=PLATEWATCH_CONFIG=$root/etc/platewatch/station.toml" -- "$program" "${@//\$/\$\$}"
