file(GLOB compositions CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" compose/*.cpp)
if(WIN32)
  set(system_sources runtime/os/windows.cpp)
elseif(APPLE)
  set(system_sources runtime/os/macos.cpp runtime/os/posix.cpp)
else()
  set(system_sources runtime/os/linux.cpp runtime/os/posix.cpp)
endif()
set(common_sources
    ${compositions}
    ${system_sources}
    api/array_copy.cpp
    api/arrays.cpp
    api/call.cpp
    api/conv2d.cpp
    api/convolve/arrangement.cpp
    api/convolve/convolution.cpp
    api/convolve/convolve.cpp
    api/convolve/magnitudes.cpp
    api/convolve/slides.cpp
    api/convolve/sum_type.cpp
    api/describe.cpp
    api/explanation.cpp
    api/filter.cpp
    api/filters/deconvolve.cpp
    api/filters/exponent_bands.cpp
    api/filters/in_turn.cpp
    api/filters/match.cpp
    api/filters/window_moments.cpp
    api/gray.cpp
    api/machine.cpp
    api/plan.cpp
    api/result_cache.cpp
    api/route.cpp
    api/site.cpp
    api/taps.cpp
    planner/plan_cache.cpp
    planner/ranking.cpp
    planner/trial.cpp
    planner/tuner.cpp
    planner/tuning_file.cpp
    core/geometry.cpp
    core/names.cpp
    core/problem.cpp
    core/view.cpp
    runtime/arena.cpp
    runtime/host.cpp
    runtime/interrupt.cpp
    runtime/per_process.cpp
    runtime/pool.cpp
    runtime/team.cpp
    runtime/threads.cpp)
set(cpu_sources
    cpu/backend.cpp
    cpu/cost/cost.cpp
    cpu/cost/limits.cpp
    cpu/fft/fft_recipe.cpp
    cpu/fft/lane_fft.cpp
    cpu/guard/forecast.cpp
    cpu/guard/guarded.cpp
    cpu/guard/ledger.cpp
    cpu/guard/line_sieve.cpp
    cpu/guard/mend/lenses.cpp
    cpu/guard/mend/mend.cpp
    cpu/guard/mend/mend_plan.cpp
    cpu/guard/stack/census.cpp
    cpu/guard/stack/guarded_stack.cpp
    cpu/guard/survey.cpp
    cpu/guard/tally.cpp
    cpu/guard/watch.cpp
    cpu/io/finite.cpp
    cpu/io/gray.cpp
    cpu/kernels/fft/channel_product.cpp
    cpu/kernels/fft/fft_pass.cpp
    cpu/kernels/fft/fused_pass.cpp
    cpu/kernels/fft/line_pass.cpp
    cpu/kernels/fft/row_pass.cpp
    cpu/kernels/fft/row_taps.cpp
    cpu/kernels/fft/sliding_product.cpp
    cpu/kernels/fft/spectrum.cpp
    cpu/kernels/fft/square_pass.cpp
    cpu/kernels/guard/bounds.cpp
    cpu/kernels/guard/bright_terms.cpp
    cpu/kernels/guard/levels.cpp
    cpu/kernels/guard/lone_sums.cpp
    cpu/kernels/guard/patch_sums.cpp
    cpu/kernels/guard/scan.cpp
    cpu/kernels/guard/stack_sums.cpp
    cpu/kernels/io/convert.cpp
    cpu/kernels/io/copy.cpp
    cpu/kernels/io/gray_row.cpp
    cpu/kernels/io/row_copy.cpp
    cpu/kernels/sums/axis_sums.cpp
    cpu/kernels/sums/direct_sum.cpp
    cpu/kernels/sums/panel_sum.cpp
    cpu/kernels/sums/probe.cpp
    cpu/kernels/sums/rolling_sum.cpp
    cpu/kernels/sums/stencil_sweep.cpp
    cpu/kernels/sums/strip_sum.cpp
    cpu/kernels/sums/winograd_tile.cpp
    cpu/methods/channel_fft/channel_fft.cpp
    cpu/methods/channel_fft/channel_fft_cost.cpp
    cpu/methods/direct/direct.cpp
    cpu/methods/direct/panel_direct.cpp
    cpu/methods/direct/rolling_direct.cpp
    cpu/methods/direct/strip_direct.cpp
    cpu/methods/plane_fft/plane_fft.cpp
    cpu/methods/plane_fft/plane_fft_cost.cpp
    cpu/methods/sliding_fft/sliding_fft.cpp
    cpu/methods/sliding_fft/sliding_fft_cost.cpp
    cpu/methods/stencil/stencil.cpp
    cpu/methods/stencil/stencil_cost.cpp
    cpu/methods/streamed/streamed.cpp
    cpu/methods/streamed/streamed_cost.cpp
    cpu/methods/vertical_fft/vertical_fft.cpp
    cpu/methods/vertical_fft/vertical_fft_cost.cpp
    cpu/methods/winograd/winograd.cpp
    cpu/methods/winograd/winograd_cost.cpp
    cpu/simd/isa.cpp)
set(cuda_sources
    cuda/backend.cpp
    cuda/algorithms/direct.cu
    cuda/algorithms/elementwise.cu
    cuda/algorithms/fft.cu)

add_library(faltung STATIC ${common_sources})
add_library(faltung::faltung ALIAS faltung)
target_include_directories(
  faltung
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE .)
target_compile_features(faltung PUBLIC cxx_std_20)
target_compile_definitions(faltung PRIVATE FALTUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(faltung PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The kernels unroll what they need unrolled. More only makes the build slower. They also fuse what
# they need fused: a compiler may contract a loop and its tail differently, and bits would then
# depend on where tasks are cut.
target_compile_options(faltung PRIVATE $<$<COMPILE_LANGUAGE:CXX>:$<$<CONFIG:Release>:-O2> -ffp-contract=off
                                       $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>>)
faltung_warnings(faltung)
# Otherwise Microsoft's std::mutex crashes if the process has loaded an older runtime.
if(CMAKE_CXX_SIMULATE_ID STREQUAL MSVC)
  target_compile_definitions(faltung PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
endif()
# ccache could not share such objects with the Python package's build.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  faltung_precompile(faltung)
endif()

if(FALTUNG_CPU)
  target_sources(faltung PRIVATE ${cpu_sources})
  set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_DEFINITIONS
                                                        "${FALTUNG_HIGHWAY_DEFINITIONS}")
  # Highway builds NEON with the attribute "+crypto", which GCC leaves off the constructors that it
  # generates, and which Clang needs from the start. No code here uses those instructions.
  if(FALTUNG_ARM AND NOT APPLE AND NOT CMAKE_CXX_FLAGS MATCHES "-m(arch|cpu)=")
    target_compile_options(faltung PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-march=armv8-a+crypto>)
  endif()
  set(vectorised_by_compiler
      api/convolve/magnitudes.cpp api/filters/deconvolve.cpp api/filters/exponent_bands.cpp
      api/filters/match.cpp api/filters/window_moments.cpp compose/masked.cpp compose/skipping.cpp
      compose/staged.cpp cpu/guard/stack/guarded_stack.cpp cpu/kernels/guard/levels.cpp
      cpu/kernels/io/convert.cpp)
  faltung_own_options("${vectorised_by_compiler}" $<$<CONFIG:Release>:-O3> -fno-trapping-math -fno-math-errno)
  # GCC would move a butterfly's operations to their uses, which keeps more values alive than fit.
  if(FALTUNG_GCC_FLAGS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(butterflies ${cpu_sources})
    list(FILTER butterflies INCLUDE REGEX "^cpu/kernels/fft/")
    faltung_own_options("${butterflies}" -fno-tree-ter -fno-tree-sink)
  endif()
  if(FALTUNG_SANITIZE)
    # Unrolled and instrumented, the kernels take many minutes to compile.
    set(kernels ${cpu_sources})
    list(FILTER kernels INCLUDE REGEX "^cpu/kernels/")
    set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_DEFINITIONS FALTUNG_UNROLL=)
    if(FALTUNG_FUZZ)
      set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined,fuzzer-no-link)
    endif()
  endif()
  target_include_directories(faltung SYSTEM PRIVATE "${FALTUNG_HIGHWAY}")
else()
  target_sources(faltung PRIVATE cpu/no_cpu.cpp)
endif()

if(FALTUNG_CUDA)
  target_sources(faltung PRIVATE ${cuda_sources})
  # The static runtime looks for the driver only when it is first used.
  target_link_libraries(faltung PRIVATE CUDA::cudart_static)
  set_target_properties(faltung PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(faltung PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${FALTUNG_NVCC_FLAGS}>")
else()
  target_sources(faltung PRIVATE cuda/no_cuda.cpp)
endif()

# The emulator's tests build these again, with the host compiler.
list(TRANSFORM common_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(TRANSFORM cuda_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(FALTUNG_EMULATED_SOURCES ${common_sources} ${cuda_sources}
                             "${CMAKE_CURRENT_SOURCE_DIR}/cpu/no_cpu.cpp" PARENT_SCOPE)
