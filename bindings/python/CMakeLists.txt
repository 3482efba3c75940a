# The extension module. pip builds it, with the settings in pyproject.toml.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Penlight needs Python 3.11 or later with its headers. On Debian: apt-get install python3-dev")
endif()

# pip puts nanobind in a new temporary folder for each build. At a steady path it is compiled once, not each time.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import nanobind; print(nanobind.__path__[0], end='')"
  OUTPUT_VARIABLE nanobind_package COMMAND_ERROR_IS_FATAL ANY)
file(COPY ${nanobind_package}/ DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/nanobind)
find_package(nanobind CONFIG REQUIRED PATHS ${CMAKE_CURRENT_BINARY_DIR}/nanobind/cmake NO_DEFAULT_PATH)

nanobind_add_module(penlight_python NB_SUPPRESS_WARNINGS native/arrays.cpp native/interrupt.cpp native/module.cpp
                    native/task.cpp native/trainer.cpp native/values.cpp)
set_target_properties(penlight_python PROPERTIES OUTPUT_NAME _native)
target_link_libraries(penlight_python PRIVATE penlight)
penlight_add_tasks(penlight_python)
target_compile_options(nanobind-static PRIVATE -w)
if(NOT APPLE)
  # The runtime inside must not be confused with another copy in the process, such as the Java binding's.
  target_link_options(penlight_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS penlight_python LIBRARY DESTINATION penlight COMPONENT python)
  if(PENLIGHT_BUILD_CLI)
    add_dependencies(penlight_python penlight_cli)
    install(TARGETS penlight_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  endif()
endif()
