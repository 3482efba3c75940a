# Clang's -Os is hardly smaller than its -O2. Its -Oz is what GCC calls -Os.
set(for_size $<IF:$<CXX_COMPILER_ID:GNU>,-Os,-Oz>)

# penlight_layer(<folder> [SMALL] [KNOWS <folder>...] [MAY_KNOW <folder>...] [LIBRARIES <target>...])
#
# Makes the object library for one folder under src/. The build fails if the folder includes a header from any folder
# but itself, those that it KNOWS, and those that they know. SMALL optimises for size, for code that loops over no data.
# MAY_KNOW is for a folder that a build can leave out.
function(penlight_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "SMALL" "" "KNOWS;MAY_KNOW;LIBRARIES")
  string(MAKE_C_IDENTIFIER "penlight_${folder}" target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)

  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PUBLIC ${layer_LIBRARIES})
  # Not the build type's level: -O3 makes the library larger, -Os makes the kernels slow, and an app's debug build would
  # make them too slow to try the app with.
  if(PENLIGHT_OPTIMIZE)
    target_compile_options(${target} PRIVATE $<IF:$<BOOL:${layer_SMALL}>,${for_size},-O2>)
    if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND NOT APPLE)
      # For size. Exceptions need only the smaller unwind tables; a dropped function takes its handlers' table along; and
      # as with GCC, only the loops that ask for it are unrolled.
      target_compile_options(${target} PRIVATE -fno-asynchronous-unwind-tables -fbinutils-version=2.36 -fno-unroll-loops)
    endif()
  endif()
  set(allowed ${folder} penlight ${layer_MAY_KNOW})
  foreach(known IN LISTS layer_KNOWS)
    string(MAKE_C_IDENTIFIER "penlight_${known}" known_target)
    target_link_libraries(${target} PUBLIC ${known_target})
    get_target_property(inherited ${known_target} PENLIGHT_ALLOWED)
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(${target} PROPERTIES PENLIGHT_ALLOWED "${allowed}")
  set_property(GLOBAL APPEND PROPERTY PENLIGHT_LAYERS ${target})

  list(JOIN allowed "|" pattern)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} "-DALLOWED=(${pattern})" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${sources} ${script}
    COMMENT "Checking what src/${folder} includes"
    VERBATIM)
  target_sources(${target} PRIVATE ${stamp})
endfunction()

# penlight_optimize(<flag> <source>...): for files that need another level than their layer's.
function(penlight_optimize flag)
  if(PENLIGHT_OPTIMIZE)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS ${flag})
  endif()
endfunction()
