// Stages of the transforms as kernels of their own, whose machine code has no loops and no paths
// that a tile of float32 does not take. bench/gpu_counts.py counts it.
#include "cuda/kernels/tile_fft.cuh"

namespace faltung::cuda {

struct StageArgs {
  Tiles tiles;
  Arrays arrays;
  Patch patch;
};

__global__ void stage_TileSetup(const StageArgs args) {
  prepare_twiddles<float>(static_cast<int>(blockIdx.y));
  own_band<float>().tile = args.tiles.at(blockIdx.x);
}

template <bool Narrow>
__device__ __forceinline__ void stage(const StageArgs& args) {
  Patch patch = args.patch;
  patch.dtype = DType::float32;
  patch.border = Border::zeros;
  own_band<float>().row_starts[lane_index()] = patch.row_start(thread_index());
  __syncwarp();
  stage_rows<float, Narrow>(patch);
}

__global__ void stage_StagedRows(const StageArgs args) { stage<false>(args); }
__global__ void stage_NarrowRows(const StageArgs args) { stage<true>(args); }

__global__ void stage_ForwardBand() {
  Band<float> x;
  load_band(x, own_band<float>().own_row(), 1);
  forward_band(x, own_band<float>().row_twiddles);
  store_band(x, own_band<float>().own_row(), 1);
}

__global__ void stage_InverseBand() {
  Band<float> x;
  load_band(x, own_band<float>().own_row(), 1);
  inverse_band(x, own_band<float>().row_twiddles);
  store_band(x, own_band<float>().own_row(), 1);
}

__global__ void stage_MixedRow() { mix_bands<float, kMaxBands<float>, false>(); }

__global__ void stage_Marking() {
  Band<float> x;
  load_band(x, own_band<float>().own_row(), 1);
  own_band<float>().largest = largest_in_warp(x);
}

}  // namespace faltung::cuda
