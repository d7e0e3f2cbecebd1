# Flags for the project's own targets. There is no -march=native and no -ffast-math: one binary
# serves every processor, and NaNs keep their meaning.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

string(REGEX MATCH "aarch64|arm64|ARM64" FALTUNG_ARM "${CMAKE_SYSTEM_PROCESSOR}")

if(MSVC)
  message(FATAL_ERROR "faltung needs GCC's options and built-ins. On Windows, set CXX to clang++ or g++.")
endif()
# GCC cannot align its stack for AVX on Windows, and yet assumes that it has.
if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT FALTUNG_ARM)
  add_compile_options(-Wa,-muse-unaligned-vector-move)
endif()

if(FALTUNG_SANITIZE)
  add_compile_options(-fsanitize=${FALTUNG_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FALTUNG_SANITIZE})
endif()

function(faltung_warnings target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)
endfunction()

# Most small sources spend half of their time in these. Sanitized builds give some sources other flags.
function(faltung_precompile target)
  if(FALTUNG_SANITIZE)
    return()
  endif()
  foreach(header algorithm array atomic chrono cmath filesystem functional future map memory mutex numeric
                 optional span sstream string vector ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()

function(faltung_own_options sources)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()
