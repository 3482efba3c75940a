# What `cmake --install` leaves: the headers, both libraries, the command line, and packages for CMake and pkg-config.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS penlight penlight_shared penlight_libtorch EXPORT penlight)
if(TARGET penlight_tasks)
  install(TARGETS penlight_tasks penlight_tasks_shared EXPORT penlight)
endif()
install(DIRECTORY include/penlight TYPE INCLUDE)
# Apart from the others, since these have the names of PyTorch's own headers.
install(DIRECTORY bindings/libtorch/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/penlight-libtorch)
install(FILES LICENSE TYPE DOC)
if(PENLIGHT_BUILD_CLI)
  install(TARGETS penlight_cli)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/penlight)
install(EXPORT penlight NAMESPACE penlight:: FILE penlight-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(penlight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/penlight-config.cmake ${PROJECT_BINARY_DIR}/penlight-config-version.cmake
        DESTINATION ${package_folder})

# The paths are relative to the file, so that the prefix can be chosen when installing, or moved afterwards.
file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")
list(REMOVE_DUPLICATES cxx_runtime)
list(TRANSFORM cxx_runtime PREPEND -l)
list(JOIN cxx_runtime " " cxx_runtime)
configure_file(cmake/penlight.pc.in penlight.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/penlight.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
