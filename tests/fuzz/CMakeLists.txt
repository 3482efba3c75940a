# Every build compiles the fuzzer, and one with PENLIGHT_BUILD_FUZZER links it.
add_library(penlight_fuzz_targets STATIC targets.cpp)
target_link_libraries(penlight_fuzz_targets PUBLIC penlight_test_support penlight_cli_parts)
add_library(penlight_fuzz_entry OBJECT fuzzer.cpp mutation.cpp)
target_link_libraries(penlight_fuzz_entry PUBLIC penlight_fuzz_targets)

if(PENLIGHT_BUILD_FUZZER)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE penlight_fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
if(CMAKE_CXX_FLAGS MATCHES sanitize-coverage)
  # The values that the parsers compare with guide the fuzzer. Elsewhere that would only slow it.
  foreach(parsers IN ITEMS penlight_formats penlight_training penlight_task_parts penlight_cli_parts)
    target_compile_options(${parsers} PRIVATE -fsanitize-coverage=trace-cmp)
  endforeach()
endif()

add_executable(fuzz_test replay_test.cpp)
target_link_libraries(fuzz_test PRIVATE penlight_fuzz_targets GTest::gtest_main)
add_test(NAME fuzz COMMAND fuzz_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
