# Gives penlight::penlight (static), penlight::shared, and penlight::libtorch (static, with libtorch's names).
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)
include(${CMAKE_CURRENT_LIST_DIR}/penlight-targets.cmake)
