// One emulated mma.sync, for the test against CuTe's layouts. Its arguments are the kind of
// factors, tf32, f16 or bf16, and a file with ten words for each thread: of A, of B, and of C,
// which become D.
#include "cuda/kernels/mma.cuh"
#include "device_file.h"

namespace {

struct Fragments {
  unsigned a[4];
  unsigned b[2];
  float d[4];
};

struct Args {
  Fragments* all;
  char kind;
};

__global__ void multiply(Args args) {
  using namespace faltung::cuda;
  Fragments& own = args.all[lane_index()];
  if (args.kind == 't') multiply_tf32(own.d, own.a, own.b);
  if (args.kind == 'f') multiply_halves<false>(own.d, own.a, own.b);
  if (args.kind == 'b') multiply_halves<true>(own.d, own.a, own.b);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const faltung::test::DeviceFile file(argv[2]);
  Args args{static_cast<Fragments*>(file.start), argv[1][0]};
  void* arguments[] = {&args};
  cudaLaunchKernel(multiply, 1, faltung::cuda::kWarp, arguments);
  return file.save(argv[2]);
}
