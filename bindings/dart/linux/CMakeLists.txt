cmake_minimum_required(VERSION 3.22)

# Flutter reaches this folder through a link.
file(REAL_PATH ${CMAKE_CURRENT_SOURCE_DIR} here)
add_subdirectory(${here}/../../.. runtime)
set_target_properties(penlight_shared PROPERTIES EXCLUDE_FROM_ALL OFF)
set(penlight_bundled_libraries $<TARGET_FILE:penlight_shared> PARENT_SCOPE)
