//===- LoadStore.cpp - ld, st and hints about caches ----------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"

#include <algorithm>

namespace fuse::sim {
namespace {

/// Selects the values or their twins.
using Side = std::byte *Location::*;

/// The operands of a load or a store.
struct Transfer {
  Type type;
  std::vector<Register> values;
  Address address;
  MemoryOrder order;
  bool isNonCoherent = false;

  unsigned size() const { return type.bytes() * values.size(); }
};

} // namespace

template <typename T>
static void loadElements(const Transfer &load, const WarpAccess &access,
                         RegisterFile file, Side side) {
  unsigned offset = 0;
  for (Register result : load.values) {
    uint32_t *low = file.row(result), *high = low + warpSize;
    forEachLane(access.lanes, [&](unsigned lane) {
      T value;
      std::memcpy(&value, access.locations[lane].*side + offset, sizeof(T));
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): the sign is to extend.
      low[lane] = static_cast<uint32_t>(value);
      if (result.isWide())
        high[lane] = int64_t(value) >> 32;
    });
    offset += sizeof(T);
  }
}

template <typename T>
static void storeElements(const Transfer &store, const WarpAccess &access,
                          LaneMask lanes, RegisterFile file, Side side) {
  unsigned offset = 0;
  for (Register source : store.values) {
    forEachLane(lanes, [&](unsigned lane) {
      T value = file.get<T>(source, lane);
      std::memcpy(access.locations[lane].*side + offset, &value, sizeof(T));
    });
    offset += sizeof(T);
  }
}

/// Other blocks may be watching a strong access, so it waits for its turn.
static void prepare(const Transfer &transfer, const WarpAccess &access) {
  access.count();
  if (transfer.order.isStrong && access.globalLanes)
    access.warp.block.awaitTurn();
}

template <typename T>
static void runLoad(const Transfer &load, Warp &warp, LaneMask lanes) {
  WarpAccess access(warp, load.address, lanes, load.size(),
                    load.order.isStrong ? AccessKind::AtomicRead
                                        : AccessKind::Read);
  prepare(load, access);
  loadElements<T>(load, access, warp.registers, &Location::data);
  if (load.order.isStrong)
    warp.notePoll();
  RaceChecker *races = warp.block.races.get();
  if (!races)
    return;
  loadElements<T>(load, access, warp.twins, &Location::twin);
  access.recordReads(load.isNonCoherent);
  if (load.order.isStrong)
    for (unsigned lane : EachLane(lanes))
      races->passMessage(access.describe(lane), /*reads=*/true);
}

template <typename T>
static void runStore(const Transfer &store, Warp &warp, LaneMask lanes) {
  WarpAccess access(warp, store.address, lanes, store.size(),
                    store.order.isStrong ? AccessKind::AtomicWrite
                                         : AccessKind::Write);
  prepare(store, access);
  RaceChecker *races = warp.block.races.get();
  if (!races)
    return storeElements<T>(store, access, lanes, warp.registers,
                            &Location::data);

  for (Register value : store.values)
    warp.requireDefined(value, access.globalLanes,
                        "a value stored to global memory");
  constexpr size_t maxElements = 8;
  if (store.order.releases)
    races->noteFence(warp, lanes);
  for (unsigned lane : EachLane(lanes)) {
    storeElements<T>(store, access, laneBit(lane), warp.twins, &Location::twin);
    storeElements<T>(store, access, laneBit(lane), warp.registers,
                     &Location::data);
    std::array<T, maxElements> values;
    std::ranges::transform(store.values, values.begin(), [&](Register source) {
      return warp.registers.get<T>(source, lane);
    });
    access.recordWrite(lane, reinterpret_cast<const std::byte *>(&values));
    if (store.order.isStrong)
      races->passMessage(access.describe(lane), /*reads=*/false);
  }
}

static Type transferType(Decoder &d) {
  return d.type(
      {b8, b16, b32, b64, u8, u16, u32, u64, s8, s16, s32, s64, f32, f64});
}

static void checkSize(Decoder &d, const Transfer &transfer) {
  if (transfer.size() > 32)
    d.reject("a vector cannot have more than 32 bytes");
  if (transfer.size() > 16)
    d.requireChip(100);
}

static void decodeLoad(Decoder &d) {
  MemoryOrder order = acceptMemoryOrder(d);
  Space space = d.space();
  d.acceptOneOf({"ca", "cg", "cs", "lu", "cv"});
  Type type = transferType(d);
  Transfer load{
      type, d.results(type, acceptVectorSize(d), Decoder::Fit::OrWider),
      d.address(space), order, space == Space::Global && d.accept("nc")};
  if (acceptCacheHints(d))
    d.input(b64);
  checkSize(d, load);
  auto emit = [&]<typename T>(T) {
    d.emitTransfer(
        [load](Warp &warp, LaneMask lanes) { runLoad<T>(load, warp, lanes); });
  };
  if (type.isSigned())
    withWidthOf<int8_t, int16_t, int32_t, uint64_t>(type, emit);
  else
    withWidthOf<uint8_t, uint16_t, uint32_t, uint64_t>(type, emit);
}

static void decodeStore(Decoder &d) {
  MemoryOrder order = acceptMemoryOrder(d);
  d.acceptOneOf({"wb", "cg", "cs", "wt"});
  Type type = transferType(d);
  Address address = d.address(d.space());
  Transfer store{type,
                 d.payload(type, acceptVectorSize(d), Decoder::Fit::OrWider),
                 address, order};
  if (acceptCacheHints(d))
    d.input(b64);
  checkSize(d, store);
  withWidthOf<uint8_t, uint16_t, uint32_t, uint64_t>(type, [&]<typename T>(T) {
    d.emitTransfer([store](Warp &warp, LaneMask lanes) {
      runStore<T>(store, warp, lanes);
    });
  });
}

/// There are no caches, and a prefetch of a bad address does not fault.
static void decodePrefetch(Decoder &d) {
  if (d.accept("tensormap"))
    d.requireChip(90);
  d.acceptOneOf({"L1", "L2"});
  acceptCacheHints(d);
  d.address(d.space());
  if (d.mnemonic() == "applypriority")
    d.literal(128, 128);
  d.emitNothing();
}

static void decodeCreatePolicy(Decoder &d) {
  d.expectOneOf({"fractional", "range", "cvt"});
  d.space();
  d.accept("L2");
  while (d.acceptPrefixed("L2::evict_"))
    continue;
  Register result = d.result(d.type({b64}));
  while (d.hasOperand())
    d.takeOperand();
  lanewise(
      d, [](uint64_t policy) { return policy; }, result, d.constant(0, b64));
}

std::span<const Opcode> loadStoreOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"ld", decodeLoad},
      {"ldu", decodeLoad},
      {"st", decodeStore},
      {"prefetch", decodePrefetch},
      {"prefetchu", decodePrefetch},
      {"applypriority", decodePrefetch},
      {"createpolicy", decodeCreatePolicy},
  };
  return opcodes;
}

} // namespace fuse::sim
