//===- CastPlan.h - How to get from one layout to another -------*- C++ -*-===//
//
// A plan is a straight-line program that every thread runs. Lowering translates
// it step by step and needs to know nothing about layouts; a test can run it on
// plain arrays (test/Layout/PlanRunner.cpp is the reference).
//
//     CastEstimate estimate = estimateCast(from, to, bits);
//     if (estimate.route == CastRoute::SharedMemory)
//       lower(planThroughShared(from, to, bits, options));
//     else
//       lower(planExchange(from, to, bits));
//
// Both layouts have one shape and one number of warps. An element has 1, 8, 16,
// 32 or 64 bits, and one of 1 bit travels as a byte. A cast to a splat takes
// the source's word that all elements are equal.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_CASTPLAN_H
#define FUSE_LAYOUT_CASTPLAN_H

#include "fuse-mlir/Layout/Cost.h"
#include "fuse-mlir/Layout/Layout.h"

#include <variant>
#include <vector>

namespace mlir::fuse {

enum class CastRoute : uint8_t {
  /// The element maps are equal.
  Nothing,
  /// Every thread already has the elements that it needs.
  Registers,
  /// Every warp has them, and shuffles are cheaper than shared memory.
  Shuffles,
  SharedMemory,
};

/// "by shuffles", "through shared memory", and so on.
llvm::StringRef describeRoute(CastRoute route);

struct CastEstimate {
  CastRoute route;
  Cost cost;
};

/// The cheapest route. Takes time for each digit, not for each slot.
CastEstimate estimateCast(const Layout &from, const Layout &to,
                          int64_t elementBits);

/// A digit of the thread's number within its scope.
struct ThreadDigit {
  int64_t divisor;
  int64_t size;

  int64_t getValue(int64_t thread) const { return thread / divisor % size; }
  bool operator==(const ThreadDigit &) const = default;
};

/// A digit times a constant.
struct ThreadTerm {
  ThreadDigit digit;
  int64_t factor;

  int64_t getValue(int64_t thread) const {
    return digit.getValue(thread) * factor;
  }
};

//===----------------------------------------------------------------------===//
// Within warps
//===----------------------------------------------------------------------===//

/// A cast by selects and shuffles. Step `i` defines word `i`. A word is one
/// element, or several small ones that fit 32 bits and travel together.
struct ExchangePlan {
  using Word = int64_t;

  /// The elements in these slots of the source.
  struct Pack {
    llvm::SmallVector<int64_t, 4> slots;
  };
  /// `choices[digit]`.
  struct Select {
    ThreadDigit digit;
    llvm::SmallVector<Word, 2> choices;
  };
  /// `word` as the lane `sum(sourceLane) ^ laneFlip` has it.
  struct Shuffle {
    Word word;
    int64_t laneFlip;
  };
  /// Where a slot of the result is found.
  struct Place {
    Word word;
    int64_t position;
  };

  int64_t elementsPerWord = 1;
  llvm::SmallVector<ThreadTerm> sourceLane;
  std::vector<std::variant<Pack, Select, Shuffle>> steps;
  std::vector<Place> results;
};

/// Plans a cast whose route is not shared memory. A cast that only renames
/// slots has nothing but `Pack` steps of one element.
ExchangePlan planExchange(const Layout &from, const Layout &to,
                          int64_t elementBits);

//===----------------------------------------------------------------------===//
// Through shared memory
//===----------------------------------------------------------------------===//

/// One instruction. With the terms of its transfer, a thread's address is
///
///     (xor(swizzled) ^ flip) + sum(linear) + offset
///
/// in elements from the start of the buffer.
struct SharedAccess {
  llvm::SmallVector<int64_t, 4> slots;
  int64_t flip = 0;
  int64_t offset = 0;
  /// Threads whose address lies outside the buffer, on either side, skip the
  /// access and meet it in another round. A load that is skipped leaves the
  /// slots as they were. Needed only if a tile takes several rounds.
  bool isGuarded = false;
};

/// All stores of a cast, or all loads.
struct SharedTransfer {
  enum class Kind : uint8_t {
    /// The slots are consecutive in memory and aligned to their total size,
    /// which is at most 16 bytes.
    Vector,
    /// `stmatrix` or `ldmatrix`, m8n8 of b16. The slots fill one, two or four
    /// 32-bit registers in order, and the address is the one that the lane
    /// supplies. Guards are the same throughout a warp.
    Matrix,
    /// The same with `.trans`.
    TransposedMatrix,
  };

  Kind kind = Kind::Vector;
  llvm::SmallVector<ThreadTerm> swizzled;
  llvm::SmallVector<ThreadTerm> linear;
  /// A thread takes part only if all of these are 0, so that one of the copies
  /// of an element is stored. Empty for loads.
  llvm::SmallVector<ThreadDigit> copies;
  std::vector<std::vector<SharedAccess>> rounds;
};

/// Each round stores, waits at a barrier and loads, and the next one reuses the
/// buffer. If the buffer is aligned to 16 bytes and the sizes are powers of
/// two, no access has a bank conflict.
struct SharedPlan {
  int64_t bufferElements = 0;
  SharedTransfer stores;
  SharedTransfer loads;

  int64_t getNumRounds() const { return stores.rounds.size(); }
};

struct SharedOptions {
  /// The most that the buffer may take. Less than 128 counts as 128.
  int64_t budgetBytes = 32 * 1024;
  bool hasLoadMatrix = true;
  /// From sm_90.
  bool hasStoreMatrix = false;
};

/// Plans a cast between any two layouts that are not splats.
SharedPlan planThroughShared(const Layout &from, const Layout &to,
                             int64_t elementBits,
                             const SharedOptions &options = {});

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_CASTPLAN_H
