# A library of its own, on the public interface alone, so that an app that only runs models does not pay for it.

# penlight_add_tasks(<target>): puts the tasks into a library, or else functions that say that they were left out.
function(penlight_add_tasks target)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${penlight_task_objects}>)
  target_link_libraries(${target} PRIVATE ${penlight_task_libraries})
endfunction()

add_library(penlight_no_tasks OBJECT EXCLUDE_FROM_ALL absent.cpp)
target_include_directories(penlight_no_tasks PRIVATE ${PROJECT_SOURCE_DIR}/include)
if(NOT PENLIGHT_BUILD_TASKS AND NOT PENLIGHT_BUILD_CLI)
  set(penlight_task_objects penlight_no_tasks PARENT_SCOPE)
  return()
endif()

find_path(PENLIGHT_PCRE2_INCLUDE_DIR pcre2.h)
find_library(PENLIGHT_PCRE2_LIBRARY pcre2-8)
penlight_require("${PENLIGHT_PCRE2_LIBRARY}" "PCRE2 10.40 or later" libpcre2-dev pcre2)
find_path(PENLIGHT_UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(PENLIGHT_UTF8PROC_LIBRARY utf8proc)
penlight_require("${PENLIGHT_UTF8PROC_LIBRARY}" utf8proc libutf8proc-dev utf8proc)
set(penlight_task_objects penlight_task_parts)
set(penlight_task_libraries ${PENLIGHT_PCRE2_LIBRARY} ${PENLIGHT_UTF8PROC_LIBRARY})
set(penlight_task_objects ${penlight_task_objects} PARENT_SCOPE)
set(penlight_task_libraries ${penlight_task_libraries} PARENT_SCOPE)

# A folder includes only from those after it in this list.
file(GLOB sources CONFIGURE_DEPENDS c/*.cpp generation/*.cpp speech/*.cpp embedding/*.cpp models/*.cpp schema/*.cpp jinja/*.cpp
     tokenizer/*.cpp support/*.cpp)
add_library(penlight_task_parts OBJECT ${sources})
target_include_directories(penlight_task_parts PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(penlight_task_parts SYSTEM PRIVATE ${PENLIGHT_PCRE2_INCLUDE_DIR} ${PENLIGHT_UTF8PROC_INCLUDE_DIR})
target_compile_definitions(penlight_task_parts PRIVATE PCRE2_CODE_UNIT_WIDTH=8 JSON_NO_IO _FILE_OFFSET_BITS=64)
target_link_libraries(penlight_task_parts PRIVATE nlohmann_json::nlohmann_json)
if(PENLIGHT_OPTIMIZE)
  include(${PROJECT_SOURCE_DIR}/cmake/Layer.cmake)
  target_compile_options(penlight_task_parts PRIVATE ${for_size})
  # These loop over a whole vocabulary, or over samples.
  penlight_optimize(-O2 generation/sampler.cpp speech/log_mel.cpp speech/resampler.cpp speech/whisper_tokens.cpp support/json.cpp
                    tokenizer/vocabulary.cpp)
endif()
# If clang-tidy sees all that the C interface calls, it takes minutes to follow the exceptions.
penlight_compile_together(penlight_task_parts APART c)

add_library(penlight_tasks STATIC)
add_library(penlight::tasks ALIAS penlight_tasks)
set_target_properties(penlight_tasks PROPERTIES EXPORT_NAME tasks LINKER_LANGUAGE CXX)
target_link_libraries(penlight_tasks PUBLIC penlight)
penlight_add_tasks(penlight_tasks)

# It has the runtime too, since two libraries that each have Android's static libc++ can't share exceptions.
add_library(penlight_tasks_shared SHARED)
add_library(penlight::tasks_shared ALIAS penlight_tasks_shared)
penlight_add_runtime(penlight_tasks_shared)
penlight_add_tasks(penlight_tasks_shared)
penlight_export_only(penlight_tasks_shared ${PROJECT_SOURCE_DIR}/cmake/penlight.map)
set_target_properties(penlight_tasks_shared PROPERTIES OUTPUT_NAME penlight_tasks EXPORT_NAME tasks_shared
                                                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT PENLIGHT_INSTALL)
  set_target_properties(penlight_tasks_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
