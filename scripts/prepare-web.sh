# Sourced after common.sh. It installs Emscripten, and builds with it the three libraries that are linked.
# shellcheck shell=bash
scripts/install-dependencies
emscripten=$(conda_install emscripten emscripten=4.0.9)
pinned_libraries=$(scripts/install-pinned-libraries)
# WebAssembly's exceptions and shared memory need every object to be compiled for them.
web_flags="-pthread -msimd128 -fwasm-exceptions"
web_libraries=$emscripten/penlight-libraries-$(cksum <scripts/prepare-web.sh | cut -d' ' -f1)

# It has a Node and a Python of its own, which only it should use.
with_emscripten() { PATH=$emscripten/bin:$PATH "$@"; }

# unpack_debian_sources PACKAGE...: into the current folder. apt runs on lists of its own.
unpack_debian_sources() {
  local release uri
  # shellcheck disable=SC1091
  release=$(. /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016
  uri=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" "Component: main" | sed -n 1p)
  [[ -n $uri ]] || die "apt lists no source for $release; run apt-get update"
  mkdir -p apt/lists/partial
  echo "deb-src $uri $release main" >apt/sources.list
  local apt=(-qq -o "Dir::State::lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o "Dir::Etc::sourceparts=$PWD/apt/lists/partial"
    -o "Dir::Etc::sourcelist=$PWD/apt/sources.list" -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3)
  apt-get "${apt[@]}" update
  apt-get "${apt[@]}" source "$@" >/dev/null
}

# compile_library NAME ARGUMENT...
compile_library() {
  # shellcheck disable=SC2086
  with_emscripten emcc $web_flags -w -c "${@:2}"
  with_emscripten emar rcs "$web_libraries/lib/lib$1.a" ./*.o
  rm ./*.o
}

build_web_libraries() (
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  unpack_debian_sources zlib pcre2 utf8proc
  mkdir -p "$web_libraries"/{include,lib,licenses}
  compile_library z -O2 zlib-*/{adler32,crc32,inflate,inffast,inftrees,zutil}.c
  compile_library utf8proc -Oz utf8proc-*/utf8proc.c
  for file in pcre2-*/src/*.{generic,dist}; do cp "$file" "${file%.*}"; done
  compile_library pcre2-8 -Os -DHAVE_CONFIG_H -DPCRE2_CODE_UNIT_WIDTH=8 -DSUPPORT_UNICODE \
    pcre2-*/src/pcre2_{auto_possess,chartables,compile,context,error,extuni,find_bracket,jit_compile,match,match_data}.c \
    pcre2-*/src/pcre2_{newline,ord2utf,pattern_info,script_run,string_utils,study,tables,ucd,valid_utf,xclass}.c
  cp zlib-*/{zlib,zconf}.h utf8proc-*/utf8proc.h pcre2-*/src/pcre2.h "$web_libraries/include"
  for name in zlib pcre2 utf8proc; do cat "$name"-*/LICEN[CS]E* >"$web_libraries/licenses/$name.txt"; done
  for name in lib{eigen3,fmt,hwy} nlohmann-json3; do cp "/usr/share/doc/$name-dev/copyright" "$web_libraries/licenses/$name.txt"; done
  cat "$emscripten"/lib/emscripten-*/{LICENSE,system/lib/libc/musl/COPYRIGHT,system/lib/libcxx/LICENSE.TXT} \
    >"$web_libraries/licenses/emscripten.txt"
  touch "$web_libraries/complete"
)

if [[ ! -f $web_libraries/complete ]]; then
  apt_install dpkg-dev
  build_web_libraries
fi

# configure_web BUILD [OPTION...]
configure_web() {
  with_emscripten cmake -B "$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    --toolchain "$emscripten"/lib/emscripten-*/cmake/Modules/Platform/Emscripten.cmake \
    -DCMAKE_CXX_FLAGS="$web_flags -ffp-contract=off" -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" \
    -DCMAKE_FIND_ROOT_PATH="$web_libraries;$pinned_libraries" -DCMAKE_PREFIX_PATH=/ \
    -DPENLIGHT_BUILD_{WEB,TASKS}=ON -DPENLIGHT_{BUILD_CLI,INSTALL,VULKAN}=OFF "${@:2}" >/dev/null
}
