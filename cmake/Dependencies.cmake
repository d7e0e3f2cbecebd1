# An installed package is preferred; otherwise a pinned release is fetched.
include(FetchContent)

find_package(Threads REQUIRED)

function(faltung_fetch name repository tag)
  message(STATUS "${name} is not installed; fetching ${tag}")
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON ${ARGN})
  FetchContent_MakeAvailable(${name})
endfunction()

# Only its headers are used, so nothing of it is built or linked.
if(FALTUNG_CPU)
  find_path(FALTUNG_HIGHWAY hwy/highway.h DOC "The folder that holds Highway's hwy/")
  if(FALTUNG_HIGHWAY)
    file(READ "${FALTUNG_HIGHWAY}/hwy/highway.h" header)
  endif()
  if(NOT FALTUNG_HIGHWAY OR header MATCHES "define HWY_MAJOR 0|MINOR 0\n#define HWY_PATCH [012]\n")
    faltung_fetch(highway https://github.com/google/highway.git 1.2.0 SOURCE_SUBDIR hwy)
    FetchContent_GetProperties(highway SOURCE_DIR FALTUNG_HIGHWAY)
  endif()
endif()

# The one list of instruction sets. SVE and RVV are out because their vectors have no size, and so
# cannot be array elements.
set(FALTUNG_TARGETS "AVX3;AVX2;SSE4;NEON" CACHE STRING "Highway's targets to build, beside the scalar one")
list(JOIN FALTUNG_TARGETS "|HWY_" targets)
set(FALTUNG_HIGHWAY_DEFINITIONS
    HWY_COMPILE_ALL_ATTAINABLE HWY_IS_DEBUG_BUILD=0
    "HWY_DISABLED_TARGETS=(~(HWY_${targets}|HWY_EMU128|HWY_SCALAR))")

if(FALTUNG_CLI)
  find_package(CLI11 2.1 CONFIG QUIET)
  if(NOT CLI11_FOUND)
    faltung_fetch(CLI11 https://github.com/CLIUtils/CLI11.git v2.4.2)
  endif()

  find_package(Iconv REQUIRED)

  # Never fetched: without them the command still handles .npy files.
  option(FALTUNG_IMAGES "Read and write images in the command, if their libraries are installed" ON)
  if(FALTUNG_IMAGES)
    set(wanted vips>=8.13 libtiff-4>=4.5 cfitsio>=4 pugixml zlib)
    find_package(PkgConfig QUIET)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(IMAGES QUIET IMPORTED_TARGET ${wanted})
    endif()
    if(NOT TARGET PkgConfig::IMAGES)
      message(STATUS "Not all of these were found, so the command will not read images: ${wanted}")
    endif()
  endif()
endif()

set(FALTUNG_GOOGLETEST "" CACHE PATH "GoogleTest's source, where the installed library does not fit")
if(FALTUNG_TESTS AND FALTUNG_GOOGLETEST)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory("${FALTUNG_GOOGLETEST}" googletest EXCLUDE_FROM_ALL)
elseif(FALTUNG_TESTS)
  find_package(GTest REQUIRED)
endif()
