# Narrows the runtime to what the files in PENLIGHT_MODELS need. penlight_select finds that out by loading them.
set(selection ${PROJECT_BINARY_DIR}/selection)

set(selector ${PENLIGHT_SELECTOR})
if(NOT selector)
  message(STATUS "Building penlight_select for this machine")
  set(for_host ${CMAKE_COMMAND} -E env)
  # It only loads the models, so it is not worth the time to optimise.
  set(settings -DCMAKE_BUILD_TYPE=None -DPENLIGHT_OPTIMIZE=OFF -DPENLIGHT_BUILD_CLI=OFF -DPENLIGHT_VULKAN=OFF)
  if(CMAKE_GENERATOR STREQUAL Ninja)
    list(APPEND settings -GNinja -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM})
  endif()
  if(CMAKE_CROSSCOMPILING)
    list(APPEND for_host --unset=CXX --unset=CXXFLAGS --unset=LDFLAGS --unset=SDKROOT --unset=CMAKE_TOOLCHAIN_FILE)
    # Where vcpkg puts this machine's zlib.
    if(VCPKG_INSTALLED_DIR)
      file(GLOB host_libraries ${VCPKG_INSTALLED_DIR}/*-linux)
      list(APPEND settings -DZLIB_ROOT=${host_libraries})
    endif()
  else()
    list(APPEND settings -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DZLIB_INCLUDE_DIR=${ZLIB_INCLUDE_DIR})
    list(GET ZLIB_LIBRARIES -1 zlib)
    list(APPEND settings -DZLIB_LIBRARY=${zlib})
  endif()
  # The other libraries are only headers, which suit any machine, unless they lie among another system's.
  if(NOT EXISTS ${PENLIGHT_FMT_INCLUDE_DIR}/stdlib.h AND NOT EXISTS ${PENLIGHT_HIGHWAY_INCLUDE_DIR}/stdlib.h)
    foreach(found IN ITEMS PENLIGHT_FMT_INCLUDE_DIR PENLIGHT_HIGHWAY_INCLUDE_DIR Eigen3_DIR nlohmann_json_DIR)
      list(APPEND settings -D${found}=${${found}})
    endforeach()
  endif()
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  foreach(step IN ITEMS "-S;${PROJECT_SOURCE_DIR};-B;${selection}/host;${settings}"
                        "--build;${selection}/host;--target;penlight_select;-j;${cores}")
    execute_process(COMMAND ${for_host} ${CMAKE_COMMAND} ${step} OUTPUT_VARIABLE log ERROR_VARIABLE log
                    RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "${log}\npenlight_select did not build for this machine. PENLIGHT_SELECTOR can name one.")
    endif()
  endforeach()
  set(selector ${selection}/host/bin/penlight_select)
endif()

set(models)
foreach(model IN LISTS PENLIGHT_MODELS)
  cmake_path(ABSOLUTE_PATH model BASE_DIRECTORY ${CMAKE_SOURCE_DIR})
  list(APPEND models ${model})
endforeach()
file(GLOB_RECURSE operator_sources ops/*.cpp autograd/operators.cpp program/builtins/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${models} ${operator_sources})

execute_process(COMMAND ${selector} ${models} OUTPUT_VARIABLE report ERROR_VARIABLE problem RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "A selective build needs every file in PENLIGHT_MODELS to load (${status}):\n${problem}")
elseif(problem)
  message(WARNING "${problem}")
endif()

string(REPLACE "\n" ";" report "${report}")
set(names "")
foreach(name IN LISTS report)
  string(APPEND names "    \"${name}\",\n")
endforeach()
if(PENLIGHT_TRAINING STREQUAL ON)
  string(APPEND names "    \"factorizations\",\n    \"training\",\n")
endif()
if(PENLIGHT_QUANTIZE)
  string(APPEND names "    \"decoders\",\n")
endif()
file(CONFIGURE OUTPUT ${selection}/penlight_selection.h
     CONTENT "#pragma once\n\nstatic constexpr std::string_view kSelectedNames[] = {\n${names}};\n")

# Only the files that ask what is selected, so that the others stay as they are in a whole build.
set(askers backends/cpu/cpu_backend.cpp backends/cpu/movement/indexing.cpp backends/cpu/rows/sort.cpp backends/cpu/simd/targets.cpp
           runtime/all_operators.cpp formats/load.cpp formats/missing_operator.cpp ops/operators.cpp
           ops/quantized/operators.cpp plan/planner.cpp program/builtins/builtins.cpp)
set_property(SOURCE ${askers} APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_SELECTIVE)
set_property(SOURCE ${askers} APPEND PROPERTY INCLUDE_DIRECTORIES ${selection})
