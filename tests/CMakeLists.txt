find_package(GTest REQUIRED)

# It needs optimisation, which most of the tests go without.
add_compile_options(-U_FORTIFY_SOURCE)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(penlight_test_support STATIC ${support})
target_include_directories(penlight_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(penlight_test_support PUBLIC penlight penlight_fmt GTest::gmock GTest::gtest)

# Optimising the tests would take longer than running them.
add_compile_options(-O0)

# The linker keeps the first copy of an inline function. That should be the library's, which is optimised and is what
# users get, and not a test's.
add_library(penlight_test_main INTERFACE)
target_link_libraries(penlight_test_main INTERFACE penlight_test_support GTest::gtest_main)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(penlight_test_main INTERFACE LINKER:--whole-archive,$<TARGET_FILE:penlight>,--no-whole-archive)
endif()

# One program for each folder, most of which mirror one of src/. It runs in this folder, to find the fixtures.
foreach(folder IN ITEMS core graph values ops program formats plan backends training api reliability threads)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  penlight_compile_together(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE penlight_test_main)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

# Its reference results are sums of their own, which emulators are slow at.
target_compile_options(backends_test PRIVATE -O1)
target_compile_definitions(api_test PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(ops_test PRIVATE nlohmann_json::nlohmann_json)
# Hostile arguments are a test of their own, so that the runs on Vulkan and under qemu can leave them out.
set_property(TEST ops PROPERTY ENVIRONMENT GTEST_FILTER=-Hostile*)
if(CMAKE_CROSSCOMPILING)
  # The rest would take qemu many minutes, and has little that depends on the processor.
  set_property(TEST reliability PROPERTY ENVIRONMENT GTEST_FILTER=SmallStack.*:Checksums.*:Limits.*:Shortage.*)
  if(CMAKE_SIZEOF_VOID_P EQUAL 8)
    # So would damaged files, which need another run only where a size can overflow 32 bits.
    set_property(TEST formats PROPERTY ENVIRONMENT GTEST_FILTER=-*Damage*:*CutAtAnyLength*:*AChangedByte*)
  endif()
else()
  add_test(NAME hostile COMMAND ops_test --gtest_brief=1 --gtest_filter=Hostile*
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endif()

if(penlight_has_vulkan AND NOT CMAKE_CROSSCOMPILING)
  set_property(SOURCE support/runtime.cpp APPEND PROPERTY COMPILE_DEFINITIONS PENLIGHT_VULKAN)
  add_subdirectory(vulkan)
endif()
penlight_compile_together(penlight_test_support)

list(JOIN PENLIGHT_MODELS : models)
add_executable(selective_test EXCLUDE_FROM_ALL selective/selective_test.cpp)
target_compile_definitions(selective_test PRIVATE PENLIGHT_MODELS="${models}")
target_link_libraries(selective_test PRIVATE penlight_test_support GTest::gtest_main)
if(PENLIGHT_MODELS)
  target_link_options(selective_test PRIVATE LINKER:--gc-sections)
  add_test(NAME selective COMMAND selective_test --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endif()

add_executable(logcat_test logcat/logcat_test.cpp ${PROJECT_SOURCE_DIR}/src/core/platform/console.cpp)
target_include_directories(logcat_test PRIVATE logcat ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/core/platform/console.cpp PROPERTIES COMPILE_DEFINITIONS __ANDROID__)
target_link_libraries(logcat_test PRIVATE GTest::gtest_main)
add_test(NAME logcat COMMAND logcat_test --gtest_brief=1)

add_executable(c_test c/c_api_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(c_test PRIVATE penlight)
add_test(NAME c COMMAND c_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME operators_page COMMAND sh -c [["$0" | diff "$1" - || ! echo "run: make operators"]]
                                       $<TARGET_FILE:penlight_list_operators> ${PROJECT_SOURCE_DIR}/docs/reference/operators.md)
endif()

if(TARGET penlight_tasks)
  add_subdirectory(tasks)
endif()
if(PENLIGHT_BUILD_CLI)
  add_subdirectory(cli)
  add_subdirectory(fuzz)
endif()
