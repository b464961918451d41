//===- SpecialRegisters.cpp - %tid and its relatives ----------------------===//

#include "Program/SpecialRegisters.h"

#include "Support/Chip.h"
#include "Support/Lanes.h"

namespace fuse::sim {
namespace {

using Id = const ThreadIdentity &;

struct Definition {
  std::string_view name;
  uint32_t (*valueFor)(Id, unsigned axis);
  bool variesByBlock = false;
};

} // namespace

static LaneMask ownBit(Id id) { return laneBit(id.threadIndex % warpSize); }
static LaneMask lanesBelow(Id id) { return ownBit(id) - 1; }
static uint32_t zero(Id, unsigned) { return 0; }
static uint32_t one(Id, unsigned) { return 1; }
static uint32_t reservedBytes(Id, unsigned) {
  return Chip::reservedSharedBytes;
}
static uint32_t blockOf(Id id, unsigned axis) { return id.block[axis]; }

static uint32_t multiprocessorOf(Id id, unsigned) {
  uint64_t row = id.block.y + uint64_t(id.block.z) * id.gridSize.y;
  return (row * id.gridSize.x + id.block.x) % id.multiprocessors;
}

/// Each block is a cluster of its own.
static constexpr Definition vectors[] = {
    {"%tid", [](Id id, unsigned axis) { return id.thread[axis]; }},
    {"%ntid", [](Id id, unsigned axis) { return id.blockSize[axis]; }},
    {"%ctaid", blockOf, /*variesByBlock=*/true},
    {"%nctaid", [](Id id, unsigned axis) { return id.gridSize[axis]; }},
    {"%clusterid", blockOf, /*variesByBlock=*/true},
    {"%nclusterid", [](Id id, unsigned axis) { return id.gridSize[axis]; }},
    {"%cluster_ctaid", zero},
    {"%cluster_nctaid", one},
};

static constexpr Definition scalars[] = {
    {"%laneid", [](Id id, unsigned) { return id.threadIndex % warpSize; }},
    {"%warpid", [](Id id, unsigned) { return id.threadIndex / warpSize; }},
    {"%nwarpid", [](Id, unsigned) { return 64u; }},
    {"%smid", multiprocessorOf, /*variesByBlock=*/true},
    {"%nsmid", [](Id id, unsigned) { return id.multiprocessors; }},
    {"%lanemask_eq", [](Id id, unsigned) { return ownBit(id); }},
    {"%lanemask_lt", [](Id id, unsigned) { return lanesBelow(id); }},
    {"%lanemask_ge", [](Id id, unsigned) { return ~lanesBelow(id); }},
    {"%lanemask_le",
     [](Id id, unsigned) { return lanesBelow(id) | ownBit(id); }},
    {"%lanemask_gt",
     [](Id id, unsigned) { return ~(lanesBelow(id) | ownBit(id)); }},
    {"%dynamic_smem_size",
     [](Id id, unsigned) { return id.dynamicSharedBytes; }},
    {"%total_smem_size",
     [](Id id, unsigned) {
       return id.staticSharedBytes + id.dynamicSharedBytes;
     }},
    {"%reserved_smem_offset_begin", zero},
    {"%reserved_smem_offset_0", zero},
    {"%reserved_smem_offset_1", [](Id, unsigned) { return 128u; }},
    {"%reserved_smem_offset_end", reservedBytes},
    {"%reserved_smem_offset_cap", reservedBytes},
    {"%cluster_ctarank", zero},
    {"%cluster_nctarank", one},
};

SpecialRegister SpecialRegister::named(std::string_view name) {
  for (const Definition &scalar : scalars)
    if (name == scalar.name)
      return {scalar.valueFor, 0, scalar.variesByBlock};
  constexpr std::string_view axes[] = {".x", ".y", ".z"};
  for (unsigned axis = 0; axis < 3; ++axis)
    for (const Definition &vector : vectors)
      if (name.starts_with(vector.name) &&
          name.substr(vector.name.size()) == axes[axis])
        return {vector.valueFor, axis, vector.variesByBlock};
  return {};
}

} // namespace fuse::sim
