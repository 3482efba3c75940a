# libpenlight_jni.so: the whole runtime, exporting only JNI_OnLoad.
add_library(penlight_jni SHARED native.cpp tasks.cpp)
target_link_libraries(penlight_jni PRIVATE penlight)
penlight_add_tasks(penlight_jni)
penlight_export_only(penlight_jni ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT ANDROID)
  find_package(Java REQUIRED COMPONENTS Development)
  # FindJNI would insist on AWT, which a headless JDK lacks.
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  cmake_path(GET javac PARENT_PATH jdk_programs)
  string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
  target_include_directories(penlight_jni SYSTEM PRIVATE ${jdk_programs}/../include ${jdk_programs}/../include/${system})
  set_target_properties(penlight_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
