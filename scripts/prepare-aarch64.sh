# Sourced after common.sh. It installs what the aarch64 presets need, and exports PENLIGHT_AARCH64_ROOT.
# shellcheck shell=bash
apt_install cmake ninja-build ccache g++-aarch64-linux-gnu qemu-user
export PENLIGHT_AARCH64_ROOT=$PENLIGHT_CACHE/aarch64-root
.ci/unpack-packages "$PENLIGHT_AARCH64_ROOT" arm64 \
  libhwy-dev libhwy1 libfmt-dev libfmt9 zlib1g-dev zlib1g libgtest-dev libgmock-dev nlohmann-json3-dev libeigen3-dev
