//===- SharedPlan.cpp - Casts through shared memory -----------------------===//
//
// A plan is first written for a buffer that holds the whole tile: arranged by
// atoms if the layouts have them, and row-major if not. Rounds are then windows
// of that buffer.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

using namespace llvm;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Row-major
//===----------------------------------------------------------------------===//

/// The longest aligned vector of consecutive elements that a thread holds.
static int64_t getRowMajorWidth(const Layout &layout, int64_t elementBytes) {
  int64_t run = layout.reshape({layout.getNumElements()}).getRunLength(0);
  return std::gcd(run, kMaxAccessBytes / elementBytes);
}

static SharedTransfer writeRowMajor(const Layout &layout,
                                    int64_t elementBytes) {
  SharedTransfer transfer;
  for (const Digit &digit : layout.getDigits())
    if (digit.owner != Owner::Slot && !digit.isReplicated())
      transfer.linear.push_back({getThreadDigit(digit), digit.stride});
  int64_t width = getRowMajorWidth(layout, elementBytes);
  std::vector<SharedAccess> &accesses = transfer.rounds.emplace_back();
  for (int64_t slot = 0; slot < layout.getNumSlots(); ++slot) {
    int64_t offset = layout.getSlotOffset(slot);
    if (offset % width)
      continue;
    SharedAccess &access = accesses.emplace_back();
    access.offset = offset;
    for (int64_t i = 0; i < width; ++i)
      access.slots.push_back(layout.findSlot(offset + i));
  }
  return transfer;
}

static Cost estimateRowMajor(const Layout &layout, int64_t elementBytes) {
  // Nothing here avoids conflicts, so expect two passes for each.
  int64_t width = getRowMajorWidth(layout, elementBytes);
  int64_t wavefronts = 2 * divideCeil(width * elementBytes, 4);
  return layout.getNumSlots() / width *
         (kInstructionCost + wavefronts * kWavefrontCost);
}

//===----------------------------------------------------------------------===//
// Arranged
//===----------------------------------------------------------------------===//

/// Splits an atom's part of the address into what is xored and what is added.
/// Only bits that something flips are xored, so that the rest can become the
/// immediate offsets of instructions.
static std::pair<int64_t, int64_t> splitWeight(const Arrangement &arrangement,
                                               const Atom &atom) {
  const Arrangement::Placed &placed = arrangement.find(atom);
  bool isFlipped = any_of(arrangement.atoms, [&](const auto &other) {
    return other.flip == placed.weight;
  });
  if (isFlipped)
    return {placed.weight, 0};
  return {placed.flip, placed.weight};
}

/// Appends a term, merged with the last if they make one longer digit.
static void addTerm(SmallVectorImpl<ThreadTerm> &terms, ThreadTerm term) {
  if (term.factor == 0)
    return;
  if (!terms.empty()) {
    auto &[digit, factor] = terms.back();
    if (digit.divisor * digit.size == term.digit.divisor &&
        factor * digit.size == term.factor) {
      digit.size *= term.digit.size;
      return;
    }
  }
  terms.push_back(term);
}

static SharedTransfer writeArranged(const Layout &layout,
                                    const Arrangement &arrangement,
                                    const AccessShape &shape, Side side) {
  SharedTransfer transfer;
  transfer.kind = shape.kind;
  bool isMatrix = shape.kind != SharedTransfer::Kind::Vector;
  Atoms within = shape.vector, across;
  if (isMatrix)
    append_range(within, drop_begin(shape.addressed, 3));

  for (const Arrangement::Placed &placed : arrangement.atoms) {
    const Atom &atom = placed.atom;
    Holder holder = atom.*side;
    if (const Atom *bit = find(shape.addressed, atom);
        bit != shape.addressed.end())
      holder.divisor = int64_t{1} << (bit - shape.addressed.begin());
    else if (isMatrix && holder.isLane())
      continue; // The instruction deals the row out to these lanes.
    if (holder.isSlot()) {
      if (!is_contained(within, atom))
        across.push_back(atom);
      continue;
    }
    auto [xored, added] = splitWeight(arrangement, atom);
    addTerm(transfer.swizzled, {{holder.divisor, atom.size}, xored});
    addTerm(transfer.linear, {{holder.divisor, atom.size}, added});
  }

  SmallVector<int64_t> offsets = getOffsets(within);
  std::vector<SharedAccess> &accesses = transfer.rounds.emplace_back();
  for (int64_t start : getOffsets(across)) {
    SharedAccess &access = accesses.emplace_back();
    for (int64_t offset : offsets)
      access.slots.push_back(layout.findSlot(start + offset));
    for (const Atom &atom : across) {
      auto [xored, added] = splitWeight(arrangement, atom);
      access.flip ^= atom.getValue(start) * xored;
      access.offset += atom.getValue(start) * added;
    }
  }
  return transfer;
}

//===----------------------------------------------------------------------===//
// Rounds
//===----------------------------------------------------------------------===//

/// The most whole atoms that fit `budget` elements. Flips stay inside a window,
/// since they reach no further than 128 bytes.
static int64_t getWindow(const Arrangement &arrangement, int64_t budget) {
  int64_t window = 1;
  for (const Arrangement::Placed &placed : arrangement.atoms) {
    if (window * placed.atom.size > budget)
      break;
    window *= placed.atom.size;
  }
  return window;
}

/// Whether a matrix has rows in different windows.
static bool isCut(const Arrangement &arrangement, const AccessShape &shape,
                  int64_t window) {
  return any_of(shape.addressed, [&](const Atom &atom) {
    return arrangement.find(atom).weight >= window;
  });
}

static void splitIntoRounds(SharedTransfer &transfer, const Layout &layout,
                            int64_t window) {
  std::vector<SharedAccess> accesses = std::move(transfer.rounds.front());
  transfer.rounds.assign(divideCeil(layout.getNumElements(), window), {});
  SmallVector<int64_t, 0> bases(layout.getNumThreads());
  for (auto [thread, base] : enumerate(bases))
    for (const ThreadTerm &term : transfer.linear)
      base += term.getValue(thread);
  sort(bases);

  for (const SharedAccess &access : accesses) {
    auto getRound = [&](int64_t base) {
      return (base + access.offset) / window;
    };
    int64_t last = -1;
    for (int64_t base : bases) {
      int64_t round = getRound(base);
      if (std::exchange(last, round) == round)
        continue;
      SharedAccess &copy = transfer.rounds[round].emplace_back(access);
      copy.offset -= round * window;
      copy.isGuarded = getRound(bases.front()) != getRound(bases.back());
    }
  }
}

SharedPlan mlir::fuse::planThroughShared(const Layout &from, const Layout &to,
                                         int64_t elementBits,
                                         const SharedOptions &options) {
  int64_t bytes = getElementBytes(elementBits);
  int64_t budget = std::max(options.budgetBytes, kBankRowBytes) / bytes;
  SharedPlan plan;
  if (std::optional<Atoms> atoms = findAtoms(from, to)) {
    Arrangement arrangement = arrange(from, to, *atoms, bytes, options);
    int64_t window = getWindow(arrangement, budget);
    if (isCut(arrangement, arrangement.stores, window) ||
        isCut(arrangement, arrangement.loads, window))
      return planThroughShared(from, to, elementBits,
                               {options.budgetBytes, false, false});
    plan = {window,
            writeArranged(from, arrangement, arrangement.stores, &Atom::from),
            writeArranged(to, arrangement, arrangement.loads, &Atom::to)};
  } else {
    // No vector may straddle two windows.
    int64_t window = alignDown(budget, kMaxAccessBytes / bytes);
    plan = {std::min(window, from.getNumElements()), writeRowMajor(from, bytes),
            writeRowMajor(to, bytes)};
  }

  if (plan.bufferElements < from.getNumElements()) {
    splitIntoRounds(plan.stores, from, plan.bufferElements);
    splitIntoRounds(plan.loads, to, plan.bufferElements);
  }
  for (const Digit &digit : from.getDigits())
    if (digit.isReplicated())
      plan.stores.copies.push_back(getThreadDigit(digit));
  return plan;
}

Cost mlir::fuse::estimateThroughShared(const Layout &from, const Layout &to,
                                       int64_t elementBits) {
  int64_t bytes = getElementBytes(elementBits);
  SharedOptions options;
  std::optional<Atoms> atoms = findAtoms(from, to);
  Cost accesses =
      atoms ? arrange(from, to, *atoms, bytes, options).cost
            : estimateRowMajor(from, bytes) + estimateRowMajor(to, bytes);
  // One barrier before the loads, and one before the bytes are used again.
  int64_t rounds =
      divideCeil(from.getNumElements() * bytes, options.budgetBytes);
  // A thread whose turn to store comes last holds both tiles by then. What
  // passes its share of the registers goes to memory and back.
  constexpr int64_t kTileRegisters = 160;
  constexpr Cost kSpillCost =
      2 * (kInstructionCost + kWavefrontCost) + 4 * kSectorCost;
  int64_t held = (from.getNumSlots() + to.getNumSlots()) * bytes / 4;
  int64_t spills = rounds > 1 ? std::max<int64_t>(held - kTileRegisters, 0) : 0;
  return accesses + rounds * 2 * kBarrierCost + spills * kSpillCost;
}
