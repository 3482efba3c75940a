# Cross-compiles with Debian's g++-aarch64-linux-gnu, and runs the tests under qemu-user. The environment variable
# PENLIGHT_AARCH64_ROOT names a folder in which the libraries' arm64 packages are unpacked; `.ci/run aarch64` makes one.
if(NOT IS_DIRECTORY "$ENV{PENLIGHT_AARCH64_ROOT}")
  message(FATAL_ERROR "PENLIGHT_AARCH64_ROOT must name a folder of arm64 libraries; `.ci/run aarch64` sets it")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH $ENV{PENLIGHT_AARCH64_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# A phone's core, unless QEMU_CPU names another. qemu's default adds SVE and pointer authentication, which are slow.
set(CMAKE_CROSSCOMPILING_EMULATOR sh -c [[exec qemu-aarch64 -cpu "${QEMU_CPU:-cortex-a76}" "$@"]] qemu
    -L /usr/aarch64-linux-gnu
    -E LD_LIBRARY_PATH=${CMAKE_FIND_ROOT_PATH}/usr/lib/aarch64-linux-gnu:${CMAKE_FIND_ROOT_PATH}/lib/aarch64-linux-gnu)
