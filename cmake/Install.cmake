# The library, its headers, the command, and the files for find_package and pkg-config.
if(SKBUILD OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/faltung")
set(libraries faltung)
if(FALTUNG_C)
  list(APPEND libraries faltung_c)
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

# The library is static, so its users link what it needs.
set(pc_libraries -pthread)
if(CMAKE_DL_LIBS)
  string(APPEND pc_libraries " -l${CMAKE_DL_LIBS}")
endif()
if(FALTUNG_CUDA)
  string(APPEND pc_libraries " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lrt")
endif()
file(RELATIVE_PATH pc_includes "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(library IN LISTS libraries)
  configure_file(cmake/${library}.pc.in ${library}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${library}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
