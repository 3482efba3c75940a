# Fails if a file under FOLDER has an #include "..." whose folder does not match the regular expression ALLOWED.
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "^#include \"${ALLOWED}/")
  if(includes)
    message(FATAL_ERROR "${file} may include only from ${ALLOWED}, but has ${includes}")
  endif()
endforeach()
