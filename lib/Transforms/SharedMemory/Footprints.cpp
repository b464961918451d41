//===- Footprints.cpp - Which threads an exchange sends where -------------===//

#include "Footprints.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/CastPlan.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int16_t noThread = -1;
static constexpr int16_t severalThreads = -2;

/// More shared memory than any chip has.
static constexpr int64_t maxFootprintBytes = 1 << 20;

static int64_t getAddress(const SharedTransfer &transfer,
                          const SharedAccess &access, int64_t thread) {
  int64_t address = access.flip;
  for (const ThreadTerm &term : transfer.swizzled)
    address ^= term.getValue(thread);
  for (const ThreadTerm &term : transfer.linear)
    address += term.getValue(thread);
  return address + access.offset;
}

template <typename ExchangeOp>
static std::vector<int16_t>
findFootprint(ExchangeOp op, RankedTensorType from, RankedTensorType to,
              SharedTransfer SharedPlan::*side, int64_t start) {
  int64_t numWarps = getLayoutWarps(op);
  int64_t bytes = getStorageBytes(to.getElementType());
  SharedPlan plan = planThroughShared(
      getLayout(from, numWarps), getLayout(to, numWarps), CHAR_BIT * bytes,
      {.budgetBytes = op.getBudget(), .hasStoreMatrix = op.getStmatrix()});
  const SharedTransfer &transfer = plan.*side;
  int64_t end = start + plan.bufferElements * bytes;
  // A matrix instruction moves bytes for other lanes than the one that asks.
  if (transfer.kind != SharedTransfer::Kind::Vector ||
      op.getRound() >= plan.getNumRounds() || end > maxFootprintBytes)
    return {};

  std::vector<int16_t> threads(end, noThread);
  for (const SharedAccess &access : transfer.rounds[op.getRound()]) {
    for (int64_t thread : llvm::seq(numWarps * kLanesPerWarp)) {
      int64_t address = getAddress(transfer, access, thread);
      if (address < 0 || address >= plan.bufferElements)
        continue;
      for (int16_t &owner : MutableArrayRef(threads).slice(
               start + address * bytes, access.slots.size() * bytes))
        owner = owner == noThread ? thread : severalThreads;
    }
  }
  return threads;
}

ArrayRef<int16_t> Footprints::get(const Access &access) {
  auto [entry, isNew] = known.try_emplace(access.op);
  auto buffer = access.buffer.getDefiningOp<SharedAllocOp>();
  if (!isNew || !buffer)
    return entry->second;
  if (auto store = dyn_cast<ExchangeStoreOp>(access.op))
    entry->second =
        findFootprint(store, store.getTile().getType(), store.getTo(),
                      &SharedPlan::stores, *buffer.getOffset());
  else if (auto load = dyn_cast<ExchangeLoadOp>(access.op))
    entry->second = findFootprint(load, load.getFrom(), load.getType(),
                                  &SharedPlan::loads, *buffer.getOffset());
  return entry->second;
}

bool Footprints::stayWithinThreads(const Access &a, const Access &b) {
  // The two halves of one cast exist to move elements between threads.
  if (a.buffer == b.buffer)
    return false;
  ArrayRef<int16_t> first = get(a);
  ArrayRef<int16_t> second = get(b);
  return !first.empty() && !second.empty() &&
         llvm::all_of(llvm::zip(first, second), [](auto threads) {
           auto [one, other] = threads;
           return one == noThread || other == noThread ||
                  (one == other && one != severalThreads);
         });
}
