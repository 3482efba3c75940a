# This folder is also a project of its own, against an installed Penlight: cmake -S examples -B OUT
cmake_minimum_required(VERSION 3.22)
project(penlight_examples LANGUAGES C CXX)

if(NOT TARGET penlight::penlight)
  find_package(penlight 0.1 REQUIRED)
endif()

foreach(source IN ITEMS classify.cpp custom_operator.cpp run.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE penlight::penlight)
endforeach()
