# These run on whichever driver the loader finds, which in CI is lavapipe, and always under Khronos's validation.
add_library(penlight_test_layer SHARED layer.cpp)
target_include_directories(penlight_test_layer SYSTEM PUBLIC ${PENLIGHT_VULKAN_INCLUDE_DIR})
target_include_directories(penlight_test_layer PUBLIC ${PROJECT_SOURCE_DIR}/tests)
file(GENERATE OUTPUT layers/penlight_test.json INPUT layer.json.in)

add_executable(vulkan_test auto_test.cpp devices_test.cpp fixture.cpp halves_test.cpp
                           quirks_test.cpp shaders_test.cpp state_test.cpp
                           validation_test.cpp)
penlight_compile_together(vulkan_test)
target_link_libraries(vulkan_test PRIVATE penlight_test_main penlight_test_layer)

# The test layer is nearer to the driver, so validation holds Penlight to the limits that it reports. Some loaders go by
# the order of the paths, and some by that of the names. The drivers leak. Lavapipe takes longer to optimise a shader than
# to run it.
find_path(PENLIGHT_VALIDATION_DIR VkLayer_khronos_validation.json PATHS $ENV{VULKAN_SDK} ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES share/vulkan/explicit_layer.d)
set(environment VK_LAYER_PATH=${PENLIGHT_VALIDATION_DIR}:${CMAKE_CURRENT_BINARY_DIR}/layers
                PENLIGHT_TEST_DEVICE=vulkan LSAN_OPTIONS=detect_leaks=0 GALLIVM_PERF=nopt
                VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation:VK_LAYER_PENLIGHT_test
                VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)

# add_vulkan_test(<name> <limits: own, minimum or discrete> <property> <expression> <command>...)
function(add_vulkan_test name limits property expression)
  if(limits STREQUAL minimum)
    # Narrow vectors are quicker to compile, and without subgroups no shader can tell.
    list(APPEND environment LP_NATIVE_VECTOR_WIDTH=128)
  endif()
  add_test(NAME vulkan_${name} COMMAND ${ARGN} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  set_tests_properties(vulkan_${name} PROPERTIES ENVIRONMENT "${environment};PENLIGHT_TEST_LIMITS=${limits}"
                                                 ${property} "${expression}" LABELS vulkan)
endfunction()

set(silently FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance)|VUID-|SYNC-")
# The shaders' tests keep the device open, and the others need it to close.
foreach(limits IN ITEMS minimum discrete)
  add_vulkan_test(devices_${limits} ${limits} ${silently} vulkan_test --gtest_filter=-Shaders.*)
  add_vulkan_test(shaders_${limits} ${limits} ${silently} vulkan_test --gtest_filter=Shaders.*)
  add_vulkan_test(backends_${limits} ${limits} ${silently} backends_test)
endforeach()
add_vulkan_test(formats own ${silently} formats_test --gtest_filter=*MatchesPyTorch*:*GivesTheRecordedResults*)
add_vulkan_test(programs own ${silently} plan_test --gtest_filter=RandomPrograms.*)
add_vulkan_test(traces own ${silently} api_test --gtest_filter=Trace.Gives*:Trace.ServesCalls*)
add_vulkan_test(training minimum ${silently} training_test)
foreach(limits IN ITEMS own minimum)
  add_vulkan_test(ops_${limits} ${limits} ${silently} ops_test --gtest_filter=-Hostile*:*InCpuMemory)
endforeach()

# Silence means nothing unless validation would speak.
set(mistake vulkan_test --gtest_also_run_disabled_tests)
add_vulkan_test(reports_a_race own PASS_REGULAR_EXPRESSION SYNC-HAZARD ${mistake} --gtest_filter=*WritesTwice*)
add_vulkan_test(reports_a_limit minimum PASS_REGULAR_EXPRESSION maxPerStageDescriptorStorageBuffers ${mistake}
                --gtest_filter=*BindsFiveBuffers*)

add_executable(compile_kernels compile_kernels.cpp)
target_include_directories(compile_kernels SYSTEM PRIVATE ${PENLIGHT_VULKAN_INCLUDE_DIR})
target_link_libraries(compile_kernels PRIVATE penlight_test_support)
find_file(PENLIGHT_RADV_MANIFEST NAMES radeon_icd.${CMAKE_SYSTEM_PROCESSOR}.json radeon_icd.json
          PATHS ${CMAKE_SYSTEM_PREFIX_PATH} PATH_SUFFIXES share/vulkan/icd.d)
add_test(NAME vulkan_registers COMMAND compile_kernels)
set_tests_properties(
  vulkan_registers
  PROPERTIES ENVIRONMENT
             "VK_DRIVER_FILES=${PENLIGHT_RADV_MANIFEST};RADV_FORCE_FAMILY=navi21;RADV_DEBUG=shaderstats,nocache;LSAN_OPTIONS=detect_leaks=0"
             PASS_REGULAR_EXPRESSION "interpreted.*Spilled VGPRs: 0"
             FAIL_REGULAR_EXPRESSION "(Spilled [SV]GPRs|Scratch size): [1-9]"
             LABELS vulkan)
