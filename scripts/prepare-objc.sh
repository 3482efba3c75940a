# Sourced after common.sh. It installs GNUstep and clang, and has CMake compile Objective-C with that.
# shellcheck shell=bash
apt_install clang-14 libgnustep-base-dev libobjc-12-dev libblocksruntime-dev
export OBJC=clang-14 OBJCXX=clang++-14
