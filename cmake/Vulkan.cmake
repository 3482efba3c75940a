# Decides whether the Vulkan back end is built, and compiles its shaders into it. Nothing of Vulkan's is linked.
find_path(PENLIGHT_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_program(PENLIGHT_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin ${ANDROID_NDK}/shader-tools/${ANDROID_HOST_TAG})

if(NOT PENLIGHT_VULKAN STREQUAL AUTO)
  set(penlight_has_vulkan ${PENLIGHT_VULKAN})
elseif(PENLIGHT_VULKAN_INCLUDE_DIR AND PENLIGHT_GLSLC AND NOT APPLE AND NOT PENLIGHT_MODELS)
  set(penlight_has_vulkan ON)
else()
  set(penlight_has_vulkan OFF)
endif()
message(STATUS "Penlight's Vulkan back end: ${penlight_has_vulkan}")
if(penlight_has_vulkan)
  penlight_require("${PENLIGHT_VULKAN_INCLUDE_DIR}" "Vulkan's headers" libvulkan-dev vulkan-headers)
  penlight_require("${PENLIGHT_GLSLC}" glslc glslc shaderc)
endif()

# penlight_add_shaders(<target> <folder>): defines kNameShader for each name.comp.
function(penlight_add_shaders target folder)
  file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
  file(GLOB includes CONFIGURE_DEPENDS ${folder}/*.glsl ${folder}/*.inc)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/shaders)
  set(definitions "")
  foreach(shader IN LISTS shaders)
    cmake_path(GET shader STEM name)
    # Not optimised: that inlines every function, which makes the code larger and saves the driver nothing.
    add_custom_command(
      OUTPUT ${out}/${name}.words
      COMMAND ${PENLIGHT_GLSLC} --target-env=vulkan1.1 -O0 -mfmt=c ${shader} -o ${out}/${name}.words
      DEPENDS ${shader} ${includes}
      VERBATIM)
    target_sources(${target} PRIVATE ${out}/${name}.words)
    string(SUBSTRING ${name} 0 1 initial)
    string(SUBSTRING ${name} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND definitions "constexpr uint32_t ${name}[] =\n#include \"${name}.words\"\n;\n"
           "constinit const Shader k${initial}${rest}Shader(${name});\n")
  endforeach()
  file(CONFIGURE OUTPUT ${out}/shaders.cpp
       CONTENT "#include \"backends/vulkan/shaders.h\"\nnamespace penlight::impl::vulkan {\n${definitions}}\n")
  target_sources(${target} PRIVATE ${out}/shaders.cpp)
endfunction()
