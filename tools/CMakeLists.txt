# Programs that the build and the docs need. They see the runtime's inner headers, and are not installed.
foreach(tool IN ITEMS select list_operators)
  add_executable(penlight_${tool} ${tool}.cpp)
  target_include_directories(penlight_${tool} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(penlight_${tool} PRIVATE penlight penlight_fmt)
  if(NOT PENLIGHT_BUILD_TESTS)
    set_target_properties(penlight_${tool} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
