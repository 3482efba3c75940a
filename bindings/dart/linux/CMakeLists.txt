cmake_minimum_required(VERSION 3.22)

# Flutter reaches this folder through a link.
file(REAL_PATH ${CMAKE_CURRENT_SOURCE_DIR} here)
add_subdirectory(${here}/../../.. runtime)
set(library penlight_shared)
if(PENLIGHT_BUILD_TASKS)
  set(library penlight_tasks_shared)
endif()
set_target_properties(${library} PROPERTIES EXCLUDE_FROM_ALL OFF)
set(penlight_bundled_libraries $<TARGET_FILE:${library}> PARENT_SCOPE)
