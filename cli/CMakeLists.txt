find_package(CLI11 CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
# Debian has no CMake packages for these.
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET sndfile samplerate libwebpdemux libwebp)
find_library(PENLIGHT_EDIT_LIBRARY edit REQUIRED)

# Everything but main, so that the tests can call it. A folder includes only from those after it in this list.
file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp report/*.cpp inputs/*.cpp media/*.cpp arrays/*.cpp support/*.cpp)
add_library(penlight_cli_parts STATIC ${sources})
target_include_directories(penlight_cli_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(
  penlight_cli_parts
  PUBLIC penlight penlight_tasks penlight_fmt
  PRIVATE JPEG::JPEG nlohmann_json::nlohmann_json PNG::PNG PkgConfig::media ${PENLIGHT_EDIT_LIBRARY})
# A fused multiply-add would round the resampling weights differently from one processor to the next.
set_source_files_properties(media/resize.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
penlight_compile_together(penlight_cli_parts)

add_executable(penlight_cli main.cpp flags/command_line.cpp flags/text_flags.cpp flags/values.cpp)
target_link_libraries(penlight_cli PRIVATE penlight_cli_parts CLI11::CLI11)
set_target_properties(penlight_cli PROPERTIES OUTPUT_NAME penlight)
# Parsing flags takes no time, and optimising CLI11 takes a lot.
target_compile_options(penlight_cli PRIVATE -O1)
penlight_compile_together(penlight_cli)
