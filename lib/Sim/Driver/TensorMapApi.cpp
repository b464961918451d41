//===- TensorMapApi.cpp - cuTensorMapEncodeTiled --------------------------===//
//
// Enforces the rules that cuda.h lists for it, and says which one is broken.
//
//===----------------------------------------------------------------------===//

#include "Driver/Context.h"
#include "Memory/Swizzle.h"
#include "Memory/TensorMap.h"

using namespace fuse::sim;

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

template <typename... Parts>
static void require(bool holds, const Parts &...rule) {
  if (!holds)
    fail(CUDA_ERROR_INVALID_VALUE, "cuTensorMapEncodeTiled: ", rule...);
}

static void requireSimulated(bool holds, std::string_view feature) {
  if (!holds)
    fail(CUDA_ERROR_NOT_SUPPORTED, "cuTensorMapEncodeTiled: ", feature,
         " are not simulated");
}

/// A caller in C may pass any number, which C++ may not read as the enum.
static unsigned numberOf(const auto &enumerator) {
  return std::bit_cast<unsigned>(enumerator);
}

static Type elementOf(unsigned dataType) {
  constexpr Type types[] = {u8,  u16, u32, s32,  u64, s64,
                            f16, f32, f64, bf16, f32};
  require(dataType <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B,
          "there is no data type ", dataType);
  requireSimulated(dataType < std::size(types), "tf32 and packed data types");
  return types[dataType];
}

static TensorMap::Dimension encodeDimension(unsigned index, uint64_t extent,
                                            uint64_t strideBytes, uint32_t box,
                                            uint32_t step) {
  require(extent >= 1 && extent <= uint64_t(1) << 32, "globalDim[", index,
          "] is ", extent, ", but must be from 1 to 2^32");
  if (index > 0)
    require(strideBytes % 16 == 0 && strideBytes < uint64_t(1) << 40,
            "globalStrides[", index - 1, "] is ", strideBytes,
            ", but must be a multiple of 16 below 2^40");
  require(box >= 1 && box <= 256, "boxDim[", index, "] is ", box,
          ", but must be from 1 to 256");
  require(step >= 1 && step <= 8, "elementStrides[", index, "] is ", step,
          ", but must be from 1 to 8");
  // The innermost dimension is always dense.
  return {strideBytes, uint32_t(extent - 1), uint16_t(box),
          uint16_t(index ? step : 1)};
}

static void checkModes(unsigned interleave, unsigned swizzle,
                       unsigned promotion, unsigned fill) {
  require(interleave <= CU_TENSOR_MAP_INTERLEAVE_32B, "there is no interleave ",
          interleave);
  require(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
          "there is no swizzle ", swizzle);
  require(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
          "there is no L2 promotion ", promotion);
  require(fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
          "there is no fill ", fill);
  requireSimulated(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE,
                   "interleaved layouts");
  requireSimulated(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B,
                   "swizzles with wider atoms");
}

static void checkWhole(const TensorMap &map, const Context &context) {
  require(map.address % 16 == 0, "globalAddress must be a multiple of 16");
  if (!context.memory.find(map.address))
    require(false, "globalAddress is ", Hex{map.address}, ": ",
            context.memory.explainMiss(map.address));
  unsigned rowBytes = map.dimensions[0].box * map.element.bytes();
  require(rowBytes % 16 == 0, "a row of the box has ", rowBytes,
          " bytes, but must have a multiple of 16");
  require(map.swizzleBytes == chunkBytes || rowBytes <= map.swizzleBytes,
          "a row of the box has ", rowBytes,
          " bytes, but the swizzle spans only ", map.swizzleBytes);
  require(!map.fillsWithNaN || map.element.isFloat(),
          "only floats can be filled with NaN");
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *encoded, CUtensorMapDataType dataType, cuuint32_t rank,
    void *address, const cuuint64_t *extents, const cuuint64_t *strides,
    const cuuint32_t *box, const cuuint32_t *steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return withContext([&](Context &context) {
    if (const Chip &chip = context.options.deviceChip(); chip.version < 90)
      fail(CUDA_ERROR_NOT_SUPPORTED, chip.name, " has no tensor maps");
    void *storage = encoded;
    require(storage &&
                reinterpret_cast<uintptr_t>(storage) % TensorMap::alignment ==
                    0,
            "tensorMap must be aligned to 64 bytes");
    require(rank >= 1 && rank <= TensorMap::maxRank, "the rank is ", rank,
            ", but must be from 1 to 5");
    require(extents && (strides || rank == 1) && box && steps,
            "an array is null");
    checkModes(numberOf(interleave), numberOf(swizzle), numberOf(promotion),
               numberOf(fill));

    TensorMap map = TensorMap();

    map.address = reinterpret_cast<uint64_t>(address);
    map.element = elementOf(numberOf(dataType));
    map.rank = rank;
    map.swizzleBytes = chunkBytes << swizzle;
    map.fillsWithNaN = fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
    for (unsigned i = 0; i < rank; ++i)
      map.dimensions[i] = encodeDimension(
          i, extents[i], i ? strides[i - 1] : map.element.bytes(), box[i],
          steps[i]);
    checkWhole(map, context);
    map.checksum = map.computeChecksum();
    std::memset(storage, 0, sizeof(CUtensorMap));
    std::memcpy(storage, &map, sizeof(map));
  });
}
