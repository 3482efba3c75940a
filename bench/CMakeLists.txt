find_package(benchmark REQUIRED)

add_executable(kernel_bench kernels.cpp peak.cpp)
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
target_include_directories(kernel_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(kernel_bench PRIVATE penlight penlight_fmt benchmark::benchmark_main)
