/* The C99 interface, in the shared library faltung_c. Every call is safe from many threads.
 *
 * Arrays are DLPack's DLTensor, and stay the caller's. If you use dlpack.h, include it first.
 *
 * A struct of options starts with its own size, and every other field has its default at zero:
 *
 *   faltung_conv_options options = {.size = sizeof options, .padding = "same"};
 *
 * A null pointer stands for all the defaults. Fields are only ever appended. They mean what they do
 * in the C++ headers, and names are those that Python takes.
 */
#ifndef FALTUNG_C_H
#define FALTUNG_C_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#ifndef FALTUNG_C_API
#define FALTUNG_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifndef DLPACK_DLPACK_H_
typedef enum { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3, kDLCUDAManaged = 13 } DLDeviceType;
typedef enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4, kDLBool = 6 } DLDataTypeCode;

typedef struct {
  int32_t device_type;
  int32_t device_id;
} DLDevice;

typedef struct {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* Always 1. */
} DLDataType;

typedef struct {
  void* data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides; /* In elements. Null for a dense row-major array. */
  uint64_t byte_offset;
} DLTensor;
#endif

#define FALTUNG_MAX_AXES 8

/* After any of the first three errors the output is untouched. */
typedef enum {
  FALTUNG_OK = 0,
  FALTUNG_VALUE_ERROR = 1,
  FALTUNG_TYPE_ERROR = 2,
  FALTUNG_MEMORY_ERROR = 3,
  FALTUNG_DEVICE_ERROR = 4,
  FALTUNG_OTHER_ERROR = 5
} faltung_status;

/* Of this thread's last call that failed, and good until its next one does. Empty before that. */
FALTUNG_C_API const char* faltung_last_error(void);
FALTUNG_C_API const char* faltung_version(void);
FALTUNG_C_API faltung_status faltung_set_threads(int count);

/* What a call may borrow. */
typedef struct {
  size_t size;
  void* workspace;
  size_t workspace_bytes;
  void* stream; /* A cudaStream_t. The call does not wait for it. */
} faltung_resources;

/* An array of three has a number for each convolved axis, from the outermost on. */
typedef struct {
  size_t size;
  int64_t stride[3];
  int64_t dilation[3];
  int64_t pad_before[3];
  int64_t pad_after[3];
  int64_t output_padding[3];
  int64_t groups;
  const char* padding; /* "valid", "same" or "full", in place of the numbers. */
  const char* border;
  const char* algorithm;
  const char* precision;
  const double* fill;
  size_t max_workspace;
  int32_t threads;
  int32_t tune;
  int32_t transposed;
  /* For the calls whose names do not say how many axes are convolved. By default those of the
   * weight, less two for channels if it has more than two. */
  int32_t rank;
} faltung_conv_options;

/* With PyTorch's shapes. The bias may be null. */
FALTUNG_C_API faltung_status faltung_conv1d(const DLTensor* input, const DLTensor* weight,
                                            const DLTensor* bias, const DLTensor* output,
                                            const faltung_conv_options* options,
                                            const faltung_resources* resources);
FALTUNG_C_API faltung_status faltung_conv2d(const DLTensor* input, const DLTensor* weight,
                                            const DLTensor* bias, const DLTensor* output,
                                            const faltung_conv_options* options,
                                            const faltung_resources* resources);
FALTUNG_C_API faltung_status faltung_conv3d(const DLTensor* input, const DLTensor* weight,
                                            const DLTensor* bias, const DLTensor* output,
                                            const faltung_conv_options* options,
                                            const faltung_resources* resources);
FALTUNG_C_API faltung_status faltung_conv_transpose(const DLTensor* input, const DLTensor* weight,
                                                    const DLTensor* bias, const DLTensor* output,
                                                    const faltung_conv_options* options,
                                                    const faltung_resources* resources);

/* Writes the output's extents, one for each of the input's axes. No data is read. */
FALTUNG_C_API faltung_status faltung_conv_shape(const DLTensor* input, const DLTensor* weight,
                                                const faltung_conv_options* options,
                                                int64_t* shape);

/* A convolution that is planned once, for any arrays of these types and shapes. */
typedef struct faltung_plan faltung_plan;

/* No data is read. `*plan` is null after an error. */
FALTUNG_C_API faltung_status faltung_plan_create(const DLTensor* input, const DLTensor* weight,
                                                 const DLTensor* output,
                                                 const faltung_conv_options* options,
                                                 faltung_plan** plan);
FALTUNG_C_API faltung_status faltung_plan_run(const faltung_plan* plan, const DLTensor* input,
                                              const DLTensor* weight, const DLTensor* bias,
                                              const DLTensor* output,
                                              const faltung_resources* resources);
FALTUNG_C_API size_t faltung_plan_workspace_bytes(const faltung_plan* plan);
/* For people to read. It lives as long as the plan. */
FALTUNG_C_API const char* faltung_plan_explain(const faltung_plan* plan);
FALTUNG_C_API void faltung_plan_destroy(faltung_plan* plan);

/* A copy of one weight and bias, which keeps their transform for many inputs. */
typedef struct faltung_filter faltung_filter;

FALTUNG_C_API faltung_status faltung_filter_create(const DLTensor* weight, const DLTensor* bias,
                                                   const faltung_conv_options* options,
                                                   const faltung_resources* resources,
                                                   faltung_filter** filter);
FALTUNG_C_API faltung_status faltung_filter_run(const faltung_filter* filter, const DLTensor* input,
                                                const DLTensor* output,
                                                const faltung_resources* resources);
FALTUNG_C_API void faltung_filter_destroy(faltung_filter* filter);

typedef struct {
  size_t size;
  const int64_t* axes; /* Of the input. By default the last ones. */
  size_t axis_count;
  const char* mode;
  const char* border;
  const char* precision;
  const char* missing;
  const double* fill;
  const DLTensor* mask;
  size_t max_workspace;
  int32_t threads;
  int32_t correlate; /* The kernel is not flipped. */
} faltung_convolve_options;

/* An array and a kernel, or a vector for each of the kernel's axes. On the CPU. */
FALTUNG_C_API faltung_status faltung_convolve(const DLTensor* input, const DLTensor* kernel,
                                              const DLTensor* output,
                                              const faltung_convolve_options* options);
FALTUNG_C_API faltung_status faltung_convolve_factors(const DLTensor* input,
                                                      const DLTensor* factors, size_t factor_count,
                                                      const DLTensor* output,
                                                      const faltung_convolve_options* options);
FALTUNG_C_API faltung_status faltung_convolve_shape(const DLTensor* input, const DLTensor* kernel,
                                                    const faltung_convolve_options* options,
                                                    int64_t* shape);

typedef struct {
  size_t size;
  const char* standard;  /* Such as "bt709", in place of `weights`. */
  const double* weights; /* Of red, green and blue. */
  const char* order;
  int32_t channels_from_end; /* 1 is the last axis, as by default. */
  int32_t threads;
} faltung_gray_options;

FALTUNG_C_API faltung_status faltung_rgb_to_gray(const DLTensor* image, const DLTensor* gray,
                                                 const faltung_gray_options* options,
                                                 const faltung_resources* resources);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
