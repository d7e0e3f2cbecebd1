# Each folder includes only those below it in this list.
add_library(
  faltung STATIC
  api/arrays.cpp
  api/conv2d.cpp
  api/describe.cpp
  api/explanation.cpp
  api/gray.cpp
  api/machine.cpp
  api/plan.cpp
  planner/plan_cache.cpp
  planner/ranking.cpp
  cpu/algorithms/channel_fft.cpp
  cpu/algorithms/channel_fft_cost.cpp
  cpu/algorithms/direct.cpp
  cpu/algorithms/fft_recipe.cpp
  cpu/algorithms/gray.cpp
  cpu/algorithms/lane_fft.cpp
  cpu/algorithms/limits.cpp
  cpu/kernels/copy.cpp
  cpu/kernels/direct_sum.cpp
  cpu/kernels/fft_pass.cpp
  cpu/kernels/gray_row.cpp
  cpu/kernels/probe.cpp
  cpu/kernels/spectrum.cpp
  cpu/simd/isa.cpp
  core/names.cpp
  core/problem.cpp
  core/view.cpp
  runtime/arena.cpp
  runtime/host.cpp
  runtime/per_process.cpp
  runtime/pool.cpp
  runtime/threads.cpp
)
add_library(faltung::faltung ALIAS faltung)

target_include_directories(
  faltung
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE .)
target_compile_features(faltung PUBLIC cxx_std_20)
target_compile_definitions(faltung PRIVATE ${FALTUNG_HIGHWAY_DEFINITIONS}
                                           FALTUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(faltung PRIVATE hwy::hwy Threads::Threads)
# The kernels unroll what they need unrolled. More only makes the build slower.
target_compile_options(faltung PRIVATE $<$<CONFIG:Release>:-O2> -fno-semantic-interposition)
faltung_warnings(faltung)
