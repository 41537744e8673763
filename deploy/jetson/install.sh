#!/usr/bin/env bash
# Installs platewatch as a service on JetPack 6 or 7. Run it again to upgrade: settings and meals are kept.
set -euo pipefail

usage="Usage: sudo $0 --source CAMERA [--mqtt URL] [--station NAME]"
checkout=$(cd "$(dirname "$0")/../.." && pwd)
root=${DESTDIR:-}
venv=$root/opt/platewatch
config=$root/etc/platewatch/station.toml
python=${SYSTEM_PYTHON:-/usr/bin/python3}
source="" mqtt=mqtt://127.0.0.1:1883 station=$(hostname)

fail() {
    echo "Error: $*" >&2
    exit 1
}

while (($#)); do
    [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
    # Only an option's name is ever repeated: anything else may be a URL with its password.
    [[ $1 =~ ^--?[a-z-]+$ ]] || fail "A value has no option before it. Put quotes around a URL. $usage"
    (($# >= 2)) || fail "$1 needs a value. $usage"
    case $1 in
    --source) source=$2 ;;
    --mqtt) mqtt=$2 ;;
    --station) station=$2 ;;
    *) fail "There is no option $1. $usage" ;;
    esac
    [[ ! -e $config ]] || fail "$config exists, and is never overwritten. Edit it, and run this without options."
    shift 2
done

[[ -e $config || -n $source ]] || fail "A service has to name its camera: csi://0, /dev/video0 or rtsp://... $usage"
[[ $(id -u) == 0 ]] || fail "This needs root. $usage"
[[ $(uname -r) == *tegra* ]] || fail "This is not a Jetson. On a PC, run: pip install '.[gpu]'"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "JetPack 5 is too old. Install JetPack 6.1 or later."
"$python" -c 'import tensorrt, cv2' || fail "The system's TensorRT or OpenCV is missing. Run: sudo apt install nvidia-jetpack"
export PATH=/usr/local/cuda/bin:$PATH
command -v nvcc >/dev/null || fail "pycuda is built with nvcc, which is missing. Run: sudo apt install nvidia-jetpack"

packages=(python3-venv python3-dev g++)
[[ -e $config || $mqtt != mqtt://127.0.0.1:1883 ]] || packages+=(mosquitto mosquitto-clients)
apt-get update
apt-get install -y "${packages[@]}"

# The system's TensorRT and OpenCV are used as they are; pyproject.toml keeps pip from hiding them.
"$python" -m venv --system-site-packages "$venv"
"$venv/bin/pip" install --upgrade pip
"$venv/bin/pip" install "${checkout}[jetson,dashboard]"
"$venv/bin/pip" install --force-reinstall --no-deps "$checkout"
"$venv/bin/python" -c 'import tensorrt, cv2, pycuda.driver' || fail "The new environment cannot import what is named above."

id platewatch >/dev/null 2>&1 || useradd --system --no-create-home --shell /usr/sbin/nologin platewatch
if getent group render >/dev/null; then usermod --append --groups render platewatch; fi

if [[ ! -e $config ]]; then
    mkdir -p "$(dirname "$config")"
    # A JSON string is also a TOML string, so any password or name stays text.
    (umask 077 && SOURCE=$source MQTT=$mqtt STATION=$station "$python" - >"$config" <<'PYTHON'
import json, os
for name in ("source", "mqtt", "station"):
    print(name, "=", json.dumps(os.environ[name.upper()], ensure_ascii=False))
print('backend = "tensorrt"')
print('state_dir = "/var/lib/platewatch"')
PYTHON
    )
fi
chown root:platewatch "$config"
chmod 640 "$config"

install -D -m 644 "$checkout/deploy/jetson/platewatch.service" "$root/etc/systemd/system/platewatch.service"
systemctl daemon-reload
systemctl stop platewatch
[[ ${packages[*]} != *mosquitto* ]] || systemctl enable --now mosquitto
install -D -m 755 "$checkout/deploy/jetson/platewatch.sh" "$root/usr/local/bin/platewatch"
"$root/usr/local/bin/platewatch" doctor ||
    fail "The service was not started. Fix the above, or edit $config, and run this again without options."
systemctl enable platewatch
systemctl start --no-block platewatch
echo "Started. The first start builds an engine, which takes minutes. Follow it with: journalctl -fu platewatch"
