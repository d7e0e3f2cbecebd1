/* cc -std=c99 blur.c $(pkg-config --cflags --libs faltung_c) */
#include <faltung/faltung_c.h>
#include <stdio.h>

static DLTensor plane(float* data, int64_t* shape) {
  const DLTensor tensor = {
      .data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  return tensor;
}

int main(void) {
  static float pixels[64 * 64], taps[31 * 31], sums[64 * 64];
  int64_t size[] = {64, 64}, kernel_size[] = {31, 31};
  for (int i = 0; i < 64 * 64; ++i) pixels[i] = taps[i % (31 * 31)] = 1;
  const DLTensor image = plane(pixels, size), kernel = plane(taps, kernel_size);
  const DLTensor result = plane(sums, size);

  const faltung_conv_options options = {.size = sizeof options, .padding = "same"};
  if (faltung_conv2d(&image, &kernel, NULL, &result, &options, NULL) != FALTUNG_OK) {
    fprintf(stderr, "%s\n", faltung_last_error());
    return 1;
  }
  printf("%g\n", sums[32 * 64 + 32]); /* 961 */

  /* Without the padding, the result has the wrong shape. */
  if (faltung_conv2d(&image, &kernel, NULL, &result, NULL, NULL) == FALTUNG_VALUE_ERROR)
    puts(faltung_last_error());
  return 0;
}
