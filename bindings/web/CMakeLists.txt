# The four builds that the npm package chooses from: with and without the tasks, and with and without relaxed SIMD. A
# browser refuses a whole file for one instruction that it lacks. Each can use threads, and runs without them.
if(NOT EMSCRIPTEN OR NOT PENLIGHT_BUILD_TASKS)
  message(FATAL_ERROR "PENLIGHT_BUILD_WEB needs Emscripten and PENLIGHT_BUILD_TASKS. bindings/web/make sets them up.")
endif()

# They are linked before the library, whose own objects of these sources then stay out.
set(simd ${PROJECT_SOURCE_DIR}/src/backends/cpu/simd)
add_library(penlight_relaxed_kernels OBJECT ${simd}/targets.cpp ${simd}/blocks_wasm.cpp)
target_link_libraries(penlight_relaxed_kernels PRIVATE penlight_backends_cpu)
target_compile_options(penlight_relaxed_kernels PRIVATE -O2 -mrelaxed-simd)

# The functions that the package declares are those that are kept.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/worker/c.ts)
file(READ src/worker/c.ts declarations)
string(REGEX MATCHALL "_(penlight_[a-z0-9_]+|malloc|free)\\(" with-tasks_functions "${declarations}")
list(TRANSFORM with-tasks_functions REPLACE "\\(" "")
set(runtime_functions ${with-tasks_functions})
list(FILTER runtime_functions EXCLUDE REGEX "^_penlight_task_")
set(runtime_library penlight)
set(with-tasks_library penlight_tasks)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

foreach(part IN ITEMS runtime with-tasks)
  list(JOIN ${part}_functions , functions)
  foreach(suffix IN ITEMS "" -relaxed)
    set(target ${part}${suffix})
    add_executable(${target} ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
    if(suffix)
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:penlight_relaxed_kernels>)
    endif()
    target_link_libraries(${target} PRIVATE ${${part}_library})
    # -O2 would run wasm-opt, which in conda-forge's Emscripten is too old for its compiler.
    target_link_options(${target} PRIVATE -O1 -Wno-version-check LINKER:--compress-relocations,--strip-all,-O2
                        --no-entry -Wno-pthreads-mem-growth
                        -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=worker,node -sDYNAMIC_EXECUTION=0
                        -sEXPORTED_FUNCTIONS=${functions} -sEXPORTED_RUNTIME_METHODS=FS,addFunction -sALLOW_TABLE_GROWTH
                        -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory,mainScriptUrlOrBlob
                        -sINITIAL_MEMORY=16MB -sMAXIMUM_MEMORY=4GB -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB
                        # A thread can't be started while the worker computes, so all are made beforehand.
                        "-sPTHREAD_POOL_SIZE=Module.helperThreads" -sPTHREAD_POOL_SIZE_STRICT=2)
  endforeach()
endforeach()
