# It needs only the library, so that any toolchain that builds Penlight builds it too.
add_executable(gpu_report EXCLUDE_FROM_ALL report.cpp)
target_link_libraries(gpu_report PRIVATE penlight penlight_fmt)
