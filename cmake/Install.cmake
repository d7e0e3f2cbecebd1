# The library, its headers, the command, and a package for find_package(faltung).
if(SKBUILD OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/faltung")
set(libraries faltung)
if(FALTUNG_CPU AND NOT hwy_FOUND)
  list(APPEND libraries hwy)
endif()

install(TARGETS ${libraries} EXPORT faltung-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/faltung TYPE INCLUDE)
install(EXPORT faltung-targets NAMESPACE faltung:: DESTINATION "${package_dir}")
if(FALTUNG_CLI)
  install(TARGETS faltung_command)
endif()

configure_file(cmake/faltung-config.cmake.in faltung-config.cmake @ONLY)
write_basic_package_version_file(faltung-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/faltung-config.cmake"
              "${PROJECT_BINARY_DIR}/faltung-config-version.cmake" DESTINATION "${package_dir}")
