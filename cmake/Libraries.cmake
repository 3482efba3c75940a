# The static and the shared library, from the same objects.
include(CheckLinkerFlag)
include(GNUInstallDirs)

# Whether the linker can merge identical functions, as the NDK's can.
function(penlight_check_folding)
  set(CMAKE_EXE_LINKER_FLAGS "${CMAKE_SHARED_LINKER_FLAGS}")  # They may choose the linker, and the check links a program.
  check_linker_flag(CXX LINKER:--icf=safe PENLIGHT_LINKER_FOLDS)
endfunction()
penlight_check_folding()

# penlight_add_runtime(<target>): puts the whole runtime into a library.
function(penlight_add_runtime target)
  get_property(layers GLOBAL PROPERTY PENLIGHT_LAYERS)
  foreach(layer IN LISTS layers)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${layer}>)
  endforeach()
  target_link_libraries(${target} PRIVATE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Android>:log>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

# penlight_export_only(<target> <version script>): for a shared library. It also drops the code that nothing reaches.
function(penlight_export_only target version_script)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-dead_strip)
  else()
    target_link_options(${target} PRIVATE LINKER:--version-script=${version_script} LINKER:--gc-sections
                        LINKER:-z,max-page-size=16384)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${version_script})
    if(PENLIGHT_LINKER_FOLDS)
      target_link_options(${target} PRIVATE LINKER:--icf=safe,-O2,-Bsymbolic-functions)
    endif()
  endif()
endfunction()

add_library(penlight STATIC)
add_library(penlight::penlight ALIAS penlight)
penlight_add_runtime(penlight)

if(EMSCRIPTEN)
  # Its toolchain would make this a second static library of the same name.
  set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS ON)
endif()
add_library(penlight_shared SHARED)
add_library(penlight::shared ALIAS penlight_shared)
penlight_add_runtime(penlight_shared)
penlight_export_only(penlight_shared ${CMAKE_CURRENT_LIST_DIR}/penlight.map)
set_target_properties(penlight_shared PROPERTIES OUTPUT_NAME penlight EXPORT_NAME shared
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT PENLIGHT_INSTALL)
  set_target_properties(penlight_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_library(penlight_libtorch INTERFACE)
add_library(penlight::libtorch ALIAS penlight_libtorch)
target_include_directories(penlight_libtorch INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bindings/libtorch/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/penlight-libtorch>)
target_link_libraries(penlight_libtorch INTERFACE penlight)
set_target_properties(penlight_libtorch PROPERTIES EXPORT_NAME libtorch)
