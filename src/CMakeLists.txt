include(${PROJECT_SOURCE_DIR}/cmake/Layer.cmake)

# A selective build is after size.
if(PENLIGHT_MODELS)
  set(small_if_selective SMALL)
endif()

penlight_layer(core LIBRARIES penlight_fmt Threads::Threads ZLIB::ZLIB)
target_compile_definitions(penlight_core PRIVATE _FILE_OFFSET_BITS=64)
# Always apart from the others, since it sets fmt's options.
set_source_files_properties(core/fmt_library.cpp PROPERTIES COMPILE_OPTIONS ${for_size})
penlight_layer(graph ${small_if_selective} KNOWS core)
penlight_layer(values ${small_if_selective} KNOWS graph)
penlight_layer(ops SMALL KNOWS values)
penlight_layer(program SMALL KNOWS ops)
penlight_layer(formats SMALL KNOWS program LIBRARIES nlohmann_json::nlohmann_json)
# Most of the time of a load, and of a small call, is in these.
if(NOT PENLIGHT_MODELS)
  penlight_optimize(-O2 ops/schema.cpp program/interpreter.cpp formats/torchscript/lexer.cpp formats/torchscript/parser.cpp
                    formats/containers/json.cpp)
endif()
penlight_layer(autograd SMALL KNOWS ops)
penlight_layer(training SMALL KNOWS autograd formats)
penlight_layer(plan ${small_if_selective} KNOWS graph)
penlight_layer(numerics SMALL KNOWS graph)
penlight_optimize(-O2 numerics/elimination.cpp numerics/vectors.cpp)
target_link_libraries(penlight_numerics PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
if(PENLIGHT_OPTIMIZE)
  target_compile_definitions(penlight_numerics PRIVATE EIGEN_NO_DEBUG)
endif()
penlight_layer(backends/cpu KNOWS plan numerics LIBRARIES penlight_highway)
# On Arm, GCC would move loads up until the tiles' sums no longer fit in the registers.
file(GLOB simd_sources backends/cpu/simd/*.cpp)
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS
                            $<IF:$<CXX_COMPILER_ID:GNU>,-fno-schedule-insns,-funroll-loops>)
if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch)")
  set_property(SOURCE backends/cpu/simd/neon32.cpp APPEND PROPERTY COMPILE_OPTIONS -march=armv7-a -mfpu=neon-vfpv4)
  # Clang would compare floats with NEON, which takes a subnormal number for zero.
  set_property(SOURCE backends/cpu/simd/targets.cpp core/convert.cpp APPEND PROPERTY COMPILE_OPTIONS
               "$<$<CXX_COMPILER_ID:Clang>:-fno-vectorize;-fno-slp-vectorize>")
endif()
penlight_layer(backends/gpu SMALL KNOWS plan)
penlight_layer(runtime SMALL KNOWS formats autograd backends/gpu backends/cpu MAY_KNOW backends/vulkan)
penlight_layer(api SMALL KNOWS runtime training)
if(penlight_has_vulkan)
  penlight_layer(backends/vulkan SMALL KNOWS backends/gpu)
  target_include_directories(penlight_backends_vulkan SYSTEM PRIVATE ${PENLIGHT_VULKAN_INCLUDE_DIR})
  penlight_add_shaders(penlight_backends_vulkan ${CMAKE_CURRENT_SOURCE_DIR}/backends/vulkan/shaders)
  set_property(SOURCE runtime/devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_VULKAN)
endif()
if(NOT PENLIGHT_TRAINING OR (PENLIGHT_TRAINING STREQUAL AUTO AND PENLIGHT_MODELS))
  set_property(SOURCE api/trainer.cpp APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_WITHOUT_TRAINER)
endif()
if(NOT PENLIGHT_TRAINING)
  set_property(SOURCE runtime/all_operators.cpp APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_WITHOUT_AUTOGRAD)
endif()
target_compile_definitions(penlight_api PRIVATE PENLIGHT_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/Libraries.cmake)
if(PENLIGHT_MODELS)
  include(${PROJECT_SOURCE_DIR}/cmake/Selection.cmake)
endif()

# With these too, a unit would be slow to build again after an edit.
set(apart formats/executorch ops/layers ops/quantized)
if(PENLIGHT_MODELS)
  # Clang outlines what a unit's functions have in common, which costs bytes if the linker then drops most of them.
  file(GLOB apart RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} formats/* ops/*)
endif()
get_property(layers GLOBAL PROPERTY PENLIGHT_LAYERS)
foreach(layer IN LISTS layers)
  penlight_compile_together(${layer} APART ${apart})
endforeach()
