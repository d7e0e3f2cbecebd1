// The functions of faltung_c.h. No exception leaves them.
#ifdef _WIN32
#define FALTUNG_C_API __declspec(dllexport)
#endif

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <string>
#include <vector>

#include "c/arguments.h"

using namespace faltung;
using namespace faltung::c;

// NOLINTBEGIN(readability-identifier-naming)
struct faltung_plan {
  Plan plan;
  std::string explanation = to_string(plan.explain());
};

struct faltung_filter {
  Filter filter;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// Of a fixed size, so that a lack of memory can be reported too.
constinit thread_local std::array<char, 1024> last_error{};

template <class Body>
faltung_status guarded(const char* name, const Body& body) noexcept {
  const auto fail = [&](faltung_status status, const char* cause) {
    std::snprintf(last_error.data(), last_error.size(), "%s: %s", name, cause);
    return status;
  };
  try {
    body();
    return FALTUNG_OK;
  } catch (const ValueError& error) {
    return fail(FALTUNG_VALUE_ERROR, error.what());
  } catch (const TypeError& error) {
    return fail(FALTUNG_TYPE_ERROR, error.what());
  } catch (const MemoryError& error) {
    return fail(FALTUNG_MEMORY_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return fail(FALTUNG_MEMORY_ERROR, "out of memory");
  } catch (const DeviceError& error) {
    return fail(FALTUNG_DEVICE_ERROR, error.what());
  } catch (const std::exception& error) {
    return fail(FALTUNG_OTHER_ERROR, error.what());
  }
}

// A rank of 0 stands for the transposed call.
faltung_status run_conv(const char* name, int rank, const DLTensor* input, const DLTensor* weight,
                        const DLTensor* bias, const DLTensor* output,
                        const faltung_conv_options* options, const faltung_resources* resources) {
  return guarded(name, [&] {
    const ConstView taps = view_of("weight", weight);
    Conv2dOptions own = options_from(options, taps, rank);
    own.transposed = own.transposed || rank == 0;
    conv(view_of("input", input), taps, optional_view_of("bias", bias), view_of("output", output),
         own, resources_from(resources));
  });
}

void write_shape(const Dims& shape, std::int64_t* to) {
  check_not_null("shape", to);
  std::copy(shape.begin(), shape.end(), to);
}

template <class Handle>
Handle*& cleared(const char* name, Handle** handle) {
  check_not_null(name, static_cast<const void*>(handle));
  return *handle = nullptr;
}

}  // namespace

const char* faltung_last_error() { return last_error.data(); }
const char* faltung_version() { return FALTUNG_VERSION; }

faltung_status faltung_set_threads(int count) {
  return guarded(__func__, [&] { set_threads(count); });
}

faltung_status faltung_conv1d(const DLTensor* input, const DLTensor* weight, const DLTensor* bias,
                              const DLTensor* output, const faltung_conv_options* options,
                              const faltung_resources* resources) {
  return run_conv(__func__, 1, input, weight, bias, output, options, resources);
}

faltung_status faltung_conv2d(const DLTensor* input, const DLTensor* weight, const DLTensor* bias,
                              const DLTensor* output, const faltung_conv_options* options,
                              const faltung_resources* resources) {
  return run_conv(__func__, 2, input, weight, bias, output, options, resources);
}

faltung_status faltung_conv3d(const DLTensor* input, const DLTensor* weight, const DLTensor* bias,
                              const DLTensor* output, const faltung_conv_options* options,
                              const faltung_resources* resources) {
  return run_conv(__func__, 3, input, weight, bias, output, options, resources);
}

faltung_status faltung_conv_transpose(const DLTensor* input, const DLTensor* weight,
                                      const DLTensor* bias, const DLTensor* output,
                                      const faltung_conv_options* options,
                                      const faltung_resources* resources) {
  return run_conv(__func__, 0, input, weight, bias, output, options, resources);
}

faltung_status faltung_conv_shape(const DLTensor* input, const DLTensor* weight,
                                  const faltung_conv_options* options, int64_t* shape) {
  return guarded(__func__, [&] {
    const Layout taps = layout_of("weight", weight);
    write_shape(conv2d_output(layout_of("input", input), taps, options_from(options, taps)).shape,
                shape);
  });
}

faltung_status faltung_plan_create(const DLTensor* input, const DLTensor* weight,
                                   const DLTensor* output, const faltung_conv_options* options,
                                   faltung_plan** plan) {
  return guarded(__func__, [&] {
    faltung_plan*& made = cleared("plan", plan);
    const Layout taps = layout_of("weight", weight);
    made = new faltung_plan{Plan(layout_of("input", input), taps, layout_of("output", output),
                                 options_from(options, taps))};
  });
}

faltung_status faltung_plan_run(const faltung_plan* plan, const DLTensor* input,
                                const DLTensor* weight, const DLTensor* bias,
                                const DLTensor* output, const faltung_resources* resources) {
  return guarded(__func__, [&] {
    check_not_null("plan", plan);
    plan->plan.run(view_of("input", input), view_of("weight", weight),
                   optional_view_of("bias", bias), view_of("output", output),
                   resources_from(resources));
  });
}

size_t faltung_plan_workspace_bytes(const faltung_plan* plan) {
  return plan == nullptr ? 0 : plan->plan.workspace_bytes();
}

const char* faltung_plan_explain(const faltung_plan* plan) {
  return plan == nullptr ? "" : plan->explanation.c_str();
}

void faltung_plan_destroy(faltung_plan* plan) { delete plan; }

faltung_status faltung_filter_create(const DLTensor* weight, const DLTensor* bias,
                                     const faltung_conv_options* options,
                                     const faltung_resources* resources, faltung_filter** filter) {
  return guarded(__func__, [&] {
    faltung_filter*& made = cleared("filter", filter);
    const ConstView taps = view_of("weight", weight);
    made = new faltung_filter{Filter(taps, optional_view_of("bias", bias),
                                     options_from(options, taps), resources_from(resources))};
  });
}

faltung_status faltung_filter_run(const faltung_filter* filter, const DLTensor* input,
                                  const DLTensor* output, const faltung_resources* resources) {
  return guarded(__func__, [&] {
    check_not_null("filter", filter);
    filter->filter(view_of("input", input), view_of("output", output), resources_from(resources));
  });
}

void faltung_filter_destroy(faltung_filter* filter) { delete filter; }

faltung_status faltung_convolve(const DLTensor* input, const DLTensor* kernel,
                                const DLTensor* output, const faltung_convolve_options* options) {
  return guarded(__func__, [&] {
    convolve(view_of("input", input), view_of("kernel", kernel), view_of("output", output),
             options_from(options));
  });
}

faltung_status faltung_convolve_factors(const DLTensor* input, const DLTensor* factors,
                                        size_t factor_count, const DLTensor* output,
                                        const faltung_convolve_options* options) {
  return guarded(__func__, [&] {
    if (factor_count < 1 || factor_count > 3)
      throw ValueError("there must be 1 to 3 factors, not " + std::to_string(factor_count));
    check_not_null("factors", factors);
    std::vector<ConstView> views;
    for (const DLTensor& factor : std::span(factors, factor_count))
      views.emplace_back(view_of("a factor", &factor));
    convolve(view_of("input", input), views, view_of("output", output), options_from(options));
  });
}

faltung_status faltung_convolve_shape(const DLTensor* input, const DLTensor* kernel,
                                      const faltung_convolve_options* options, int64_t* shape) {
  return guarded(__func__, [&] {
    write_shape(convolve_shape(layout_of("input", input).shape, layout_of("kernel", kernel).shape,
                               options_from(options)),
                shape);
  });
}

faltung_status faltung_rgb_to_gray(const DLTensor* image, const DLTensor* gray,
                                   const faltung_gray_options* options,
                                   const faltung_resources* resources) {
  return guarded(__func__, [&] {
    rgb_to_gray(view_of("image", image), view_of("gray", gray), options_from(options),
                resources_from(resources));
  });
}
