//===- TensorBox.cpp - The bytes that a tensor copy moves -----------------===//

#include "Machine/TensorBox.h"

#include "Machine/WarpAccess.h"
#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

static constexpr unsigned boxAlignment = 128;

TensorMap readTensorMap(Warp &warp, unsigned lane, uint64_t address) {
  requireAligned(warp, lane, address, TensorMap::alignment, AccessKind::Read);
  Region region = findRegion(warp, lane, Space::Generic, address,
                             sizeof(CUtensorMap), AccessKind::Read);
  if (region.space == Space::Shared || region.space == Space::Local)
    warp.fault(
        CUDA_ERROR_INVALID_ADDRESS_SPACE, lane,
        concat("a tensor map cannot be in .", nameOf(region.space), " memory"));
  TensorMap map;
  std::memcpy(&map, region.at(address).data, sizeof(map));
  if (map.checksum != map.computeChecksum())
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
               "the tensor map is not one that cuTensorMapEncodeTiled made");
  return map;
}

static void checkCorner(const Warp &warp, unsigned lane, const TensorMap &map,
                        std::span<const int32_t> corner, bool isLoad) {
  auto refuse = [&](const auto &...reason) {
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane, concat(reason...));
  };
  if (corner.size() != map.rank)
    refuse("a copy of rank ", corner.size(), " uses a tensor map of rank ",
           map.rank);
  if (int64_t offset = int64_t(corner[0]) * map.element.bytes();
      offset % chunkBytes)
    refuse("misaligned box: it starts ", offset,
           " bytes into a row, not a multiple of 16");
  if (!isLoad && std::ranges::min(corner) < 0)
    refuse("the box of a tensor store cannot start at a negative coordinate");
}

static uint64_t countRows(const TensorMap &map) {
  uint64_t rows = 1;
  for (unsigned axis = 1; axis < map.rank; ++axis)
    rows *= divideCeil(map.dimensions[axis].box, map.dimensions[axis].step);
  return rows;
}

/// The address of element 0 of the tensor's row that row \p row of the box lies
/// in, or 0 if it is outside the tensor.
static uint64_t locateRow(const TensorMap &map, std::span<const int32_t> corner,
                          uint32_t row) {
  uint64_t address = map.address;
  for (unsigned axis = 1; axis < map.rank; ++axis) {
    const TensorMap::Dimension &dimension = map.dimensions[axis];
    uint32_t count = divideCeil(dimension.box, dimension.step);
    int64_t index = corner[axis] + int64_t(row % count) * dimension.step;
    if (index < 0 || index > dimension.lastIndex)
      return 0;
    address += index * dimension.strideBytes;
    row /= count;
  }
  return address;
}

void planTensorCopy(Warp &warp, unsigned lane, const TensorMap &map,
                    std::span<const int32_t> corner, uint64_t sharedAddress,
                    BulkCopy &copy) {
  checkCorner(warp, lane, map, corner, copy.isLoad);
  AccessKind sharedKind = copy.isLoad ? AccessKind::Write : AccessKind::Read;
  AccessKind farKind = copy.isLoad ? AccessKind::Read : AccessKind::Write;
  const int64_t elementBytes = map.element.bytes(), box = map.dimensions[0].box;
  const uint64_t rows = countRows(map), rowBytes = box * elementBytes;
  requireAligned(warp, lane, sharedAddress, boxAlignment, sharedKind);
  // A swizzle can move the last chunk to the end of its span.
  findRegion(warp, lane, Space::Shared, sharedAddress,
             alignUp(rows * rowBytes, map.swizzleBytes), sharedKind);
  copy.bytes = rows * rowBytes;
  copy.swizzleBytes = map.swizzleBytes;
  copy.fillsWithNaN = map.fillsWithNaN;
  copy.runs.reserve(rows);

  // The same bytes of every row of the box are inside the tensor.
  auto clip = [&](int64_t index) {
    return std::clamp<int64_t>(index - corner[0], 0, box);
  };
  uint32_t begin = clip(0) * elementBytes;
  uint32_t end = clip(int64_t(map.dimensions[0].lastIndex) + 1) * elementBytes;
  // An H100 clips a store only between chunks, and so may write past a row.
  if (!copy.isLoad)
    end = alignUp(end, chunkBytes);
  auto addOutside = [&](uint64_t address, uint32_t size) {
    if (size && copy.isLoad)
      copy.runs.push_back({address, size});
  };
  Region region;
  for (uint32_t row = 0; row < rows; ++row, sharedAddress += rowBytes) {
    uint64_t start = locateRow(map, corner, row);
    if (!start || begin == end) {
      addOutside(sharedAddress, rowBytes);
      continue;
    }
    start += corner[0] * elementBytes + begin;
    if (!region.contains(start, end - begin))
      region =
          findRegion(warp, lane, Space::Global, start, end - begin, farKind);
    addOutside(sharedAddress, begin);
    copy.runs.push_back(
        {sharedAddress + begin, end - begin, start, region.at(start)});
    addOutside(sharedAddress + end, rowBytes - end);
  }
}

} // namespace fuse::sim
