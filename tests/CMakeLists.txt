find_package(GTest REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(penlight_test_support STATIC ${support})
target_include_directories(penlight_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(penlight_test_support PUBLIC penlight penlight_fmt GTest::gmock GTest::gtest)

# One program for each folder, which mirrors a folder of src/. It runs in this folder, to find the fixtures.
foreach(folder IN ITEMS core graph values ops program formats plan backends api)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE penlight_test_support GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

target_link_libraries(ops_test PRIVATE nlohmann_json::nlohmann_json)

if(PENLIGHT_BUILD_CLI)
  add_subdirectory(cli)
endif()
