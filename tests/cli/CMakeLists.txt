find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cli_test ${sources})
target_link_libraries(cli_test PRIVATE penlight_cli_parts nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
set_source_files_properties(
  program_test.cpp train_test.cpp
  PROPERTIES COMPILE_DEFINITIONS
             "PENLIGHT_PROGRAM=\"$<TARGET_FILE:penlight_cli>\";CLASSIFY_PROGRAM=\"$<TARGET_FILE:classify>\"")
if(penlight_has_vulkan)
  set_property(SOURCE program_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_VULKAN)
endif()
add_dependencies(cli_test penlight_cli classify)
add_test(NAME cli COMMAND cli_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
