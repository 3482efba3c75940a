# Gives penlight::penlight (static), penlight::shared, penlight::libtorch (static, with libtorch's names) and, if it was
# built, penlight::tasks (static) and penlight::tasks_shared, which has the runtime too.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)
include(${CMAKE_CURRENT_LIST_DIR}/penlight-targets.cmake)
