# Sourced after common.sh. Each prepare_ function installs what the file of that name in .ci/toolchains needs.
# shellcheck shell=bash
scripts/install-dependencies
apt_install clang-19 lld-19 llvm-19 jq
PENLIGHT_PINNED_LIBRARIES=$(scripts/install-pinned-libraries)
export PENLIGHT_PINNED_LIBRARIES PENLIGHT_ROOTS=$PENLIGHT_CACHE/roots

# These suit any processor, but the headers beside them do not.
if [[ ! -e $PENLIGHT_ROOTS/headers/include/utf8proc.h ]]; then
  mkdir -p "$PENLIGHT_ROOTS/headers/include"
  ln -sfn /usr/include/{vulkan,vk_video,zlib.h,zconf.h,pcre2.h,utf8proc.h} "$PENLIGHT_ROOTS/headers/include"
fi

# compile_commands BUILD PATTERN: prints how that build compiles the runtime's sources whose paths match, one to a line.
compile_commands() {
  jq --exit-status --raw-output --arg pattern "/src/.*($2)" '.[] | select(.file | test($pattern)).command' \
    "$1/compile_commands.json"
}

# run_commands FOLDER: runs each line of its input there.
run_commands() { (cd "$1" && xargs -d '\n' -n 1 -P "$JOBS" sh -c); }

prepare_aarch64() {
  apt_install g++-aarch64-linux-gnu qemu-user
  .ci/unpack-packages "$PENLIGHT_ROOTS/aarch64" arm64 zlib1g-dev zlib1g libgtest-dev libgmock-dev libpcre2-dev libutf8proc-dev
}

prepare_armv7() {
  local root=$PENLIGHT_ROOTS/armv7
  apt_install g++-arm-linux-gnueabihf qemu-user googletest
  .ci/unpack-packages "$root" armhf zlib1g-dev zlib1g libc++{,abi}-19-dev libc++{,abi}1-19 libunwind-19{,-dev} \
    libpcre2-{dev,8-0} libutf8proc{-dev,2}
  # Debian's build of GoogleTest is for libstdc++.
  [[ ! -d $root/lib/cmake/GTest ]] || return 0
  cmake -S /usr/src/googletest -B "$root/build" -G Ninja --toolchain "$PWD/.ci/toolchains/armv7.cmake" \
    -DCMAKE_CXX_STANDARD=20 -DCMAKE_INSTALL_PREFIX="$root" -DCMAKE_INSTALL_LIBDIR=lib --log-level=WARNING
  cmake --build "$root/build" -j "$JOBS" --target install >/dev/null
}

install_zig() { conda_install zig zig=0.15.2; }

prepare_ios() {
  local root=$PENLIGHT_ROOTS/apple zig libcxx
  [[ ! -d $root/c ]] || return 0
  zig=$(install_zig)
  libcxx=$(conda_install libcxx --no-deps libcxx-devel=18.1.8)
  rm -rf "$root"
  mkdir -p "$root"
  cp -R "$libcxx/include/c++/v1" "$root/c++"
  sed -i '/define _LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS/d' "$root/c++/__config_site"
  ln -sfn "$zig/lib/zig/libc/include/any-macos-any" "$root/c"
}

prepare_musl() {
  local zig
  zig=$(install_zig)
  ln -sfn "$zig" "$PENLIGHT_ROOTS/musl"
  export ZIG_GLOBAL_CACHE_DIR=$PENLIGHT_CACHE/zig-cache ZIG_LOCAL_CACHE_DIR=$PENLIGHT_CACHE/zig-cache
}
