# The C interface: a shared library that holds the static one, and shows only its own symbols.
add_library(faltung_c SHARED arguments.cpp calls.cpp)
add_library(faltung::faltung_c ALIAS faltung_c)
target_include_directories(
  faltung_c
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ..)
target_compile_definitions(faltung_c PRIVATE FALTUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(faltung_c PRIVATE faltung)
set_target_properties(faltung_c PROPERTIES SOVERSION 0)
faltung_warnings(faltung_c)
if(APPLE)
  target_link_options(faltung_c PRIVATE "LINKER:-exported_symbol,_faltung_*")
elseif(NOT WIN32)
  # It is never unloaded, because its threads live on.
  target_link_options(faltung_c PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                      LINKER:-z,nodelete)
endif()
