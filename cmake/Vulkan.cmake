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

# Leaves in `has_matrices` whether glslc knows cooperative matrices. Debian 12's and the NDK's don't.
function(penlight_probe_glslc out)
  file(WRITE ${out}/probe.comp "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
  execute_process(COMMAND ${PENLIGHT_GLSLC} --target-env=vulkan1.1 ${out}/probe.comp -o ${out}/probe.spv
                  RESULT_VARIABLE failure OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${failure}" 0 has_matrices)
  set(has_matrices ${has_matrices} PARENT_SCOPE)
endfunction()

# penlight_add_shaders(<target> <folder>): defines kSomeNameShader for each some_name.comp, and kAllShaders.
# One that glslc is too old for is empty.
function(penlight_add_shaders target folder)
  file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
  file(GLOB includes CONFIGURE_DEPENDS ${folder}/*.glsl ${folder}/*.inc)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/shaders)
  set(definitions "")
  set(all "")
  penlight_probe_glslc(${out})
  foreach(shader IN LISTS shaders)
    cmake_path(GET shader STEM name)
    set(constant k)
    string(REPLACE "_" ";" words ${name}_shader)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND constant ${initial}${rest})
    endforeach()
    if(name MATCHES matrices AND NOT has_matrices)
      string(APPEND definitions "constinit const Shader ${constant};\n")
      continue()
    endif()
    # Not optimised: that inlines every function, which makes the code larger and saves the driver nothing.
    add_custom_command(
      OUTPUT ${out}/${name}.words
      COMMAND ${PENLIGHT_GLSLC} --target-env=vulkan1.1 -O0 -mfmt=c ${shader} -o ${out}/${name}.words
      DEPENDS ${shader} ${includes}
      VERBATIM)
    target_sources(${target} PRIVATE ${out}/${name}.words)
    string(APPEND all "&${constant}, ")
    string(APPEND definitions "constexpr uint32_t ${name}[] =\n#include \"${name}.words\"\n;\n"
           "constinit const Shader ${constant}(${name});\n")
  endforeach()
  string(APPEND definitions "constexpr const Shader* all[] = {${all}};\n"
         "constinit const std::span<const Shader* const> kAllShaders(all);\n")
  file(CONFIGURE OUTPUT ${out}/shaders.cpp
       CONTENT "#include \"backends/vulkan/shaders.h\"\nnamespace penlight::impl::vulkan {\n${definitions}}\n")
  target_sources(${target} PRIVATE ${out}/shaders.cpp)
endfunction()
