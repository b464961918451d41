//===- TensorMap.cpp - Describing a buffer to TMA -------------------------===//

#include "Context.h"
#include "Status.h"

#include <bit>
#include <cstdarg>

using namespace fuse::runtime;

namespace {
/// The driver counts dimensions from the last.
struct Dimensions {
  static constexpr int64_t maxRank = 5;

  cuuint64_t sizes[maxRank] = {};
  cuuint64_t strideBytes[maxRank] = {};
  cuuint32_t box[maxRank] = {1, 1, 1, 1, 1};
  cuuint32_t steps[maxRank] = {1, 1, 1, 1, 1};
};
} // namespace

/// A copy does not look at the bits, so only their number matters.
static CUtensorMapDataType getDataType(int64_t bytes) {
  constexpr CUtensorMapDataType types[] = {
      CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
      CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64};
  return types[std::countr_zero(uint64_t(bytes))];
}

static CUtensorMapSwizzle getSwizzle(int64_t bytes) {
  if (bytes == 32)
    return CU_TENSOR_MAP_SWIZZLE_32B;
  return bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
}

/// On Blackwell, drivers before CUDA 13.2 set a bit that is right only for
/// buffers of 128 KiB or more. CUTLASS and Triton clear it too.
static void mendSmallMap(CUtensorMap &map, const Dimensions &dims,
                         int64_t rank) {
  const Context &context = Context::getCurrent();
  if (context.getCapability() < 100 || context.isSimulator() ||
      Driver::get().getVersion() >= 13020)
    return;
  uint64_t spanBytes = dims.strideBytes[0];
  for (int64_t dim = 0; dim < rank; ++dim)
    spanBytes += (dims.sizes[dim] - 1) * dims.strideBytes[dim];
  if (spanBytes < 128 << 10)
    map.opaque[1] &= ~(uint64_t(1) << 21);
}

const void *fuseEncodeTensorMap(uint64_t address, int64_t elementBytes,
                                int64_t boxRows, int64_t swizzleBytes,
                                int64_t rank, ...) {
  Dimensions dims;
  bool isEmpty = false;
  va_list rest;
  va_start(rest, rank);
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    dims.sizes[dim] = va_arg(rest, int64_t);
    dims.strideBytes[dim] = va_arg(rest, int64_t) * elementBytes;
    isEmpty |= dims.sizes[dim] == 0;
  }
  va_end(rest);
  // A dimension of one element may come with any stride.
  dims.strideBytes[0] = elementBytes;
  for (int64_t dim = 1; dim < rank; ++dim)
    if (dims.sizes[dim] == 1) {
      uint64_t bytes = dims.sizes[dim - 1] * dims.strideBytes[dim - 1];
      dims.strideBytes[dim] = bytes + -bytes % FUSE_BUFFER_ALIGNMENT;
    }
  dims.box[0] = swizzleBytes / elementBytes;
  dims.box[1] = boxRows;

  thread_local CUtensorMap map;
  map = {};
  if (isEmpty)
    return &map;
  unlessFailed([&] {
    for (int64_t dim = 1; dim < rank; ++dim)
      if ((address | dims.strideBytes[dim]) % FUSE_BUFFER_ALIGNMENT != 0)
        throw Error(FuseInvalidArgument,
                    "TMA needs the rows of a buffer to start at multiples of "
                    "16 bytes, but dimension ",
                    rank - 1 - dim, " has a stride of ", dims.strideBytes[dim],
                    " bytes from byte ", address % FUSE_BUFFER_ALIGNMENT);
    getBoundDriver().cuTensorMapEncodeTiled(
        &map, getDataType(elementBytes), rank,
        reinterpret_cast<void *>(address), dims.sizes, dims.strideBytes + 1,
        dims.box, dims.steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        getSwizzle(swizzleBytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    mendSmallMap(map, dims, rank);
  });
  return &map;
}
