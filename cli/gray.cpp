// `faltung gray`.
#include <faltung/faltung.h>

#include "commands.h"
#include "npy.h"
#include "output_file.h"

namespace faltung::cli {

void run_gray(const GrayArguments& arguments) {
  NpyReader input(arguments.input);
  const std::optional<DType> dtype = input.dtype();
  if (!dtype) {
    throw TypeError("rgb_to_gray: image must be float32, float64, uint8 or uint16, but " +
                    arguments.input + " holds " + input.header().type_name());
  }
  const Layout layout = gray_output(input.layout(*dtype), arguments.options);
  check_writable(arguments.output);
  const Array gray(layout);
  rgb_to_gray(input.read(*dtype).view(), gray.view(), arguments.options);
  write_npy(arguments.output, gray);
}

}  // namespace faltung::cli
