//===- Access.h - One thread's access to memory ---------------------------===//

#ifndef FUSE_SIM_CHECK_ACCESS_H
#define FUSE_SIM_CHECK_ACCESS_H

#include "Check/ThreadOrder.h"

namespace fuse::sim {

enum class AccessKind : uint8_t {
  Read,
  Write,
  /// Atomic, volatile, relaxed, acquiring or releasing.
  AtomicRead,
  AtomicWrite,
  /// Compilers start a compare-and-swap loop with a plain read, whose result
  /// the swap then checks. So this kind does not conflict with reads.
  CompareAndSwap,
};

constexpr bool isWrite(AccessKind kind) {
  return kind != AccessKind::Read && kind != AccessKind::AtomicRead;
}
constexpr bool isAtomic(AccessKind kind) {
  return kind >= AccessKind::AtomicRead;
}

/// Whether two accesses to the same byte need an order between them.
constexpr bool needOrder(AccessKind a, AccessKind b) {
  if (a > b)
    return needOrder(b, a);
  if (a == AccessKind::Read)
    return b == AccessKind::Write || b == AccessKind::AtomicWrite;
  return a == AccessKind::Write;
}

/// A thread at an instruction.
struct Party {
  uint64_t block;
  unsigned thread;
  uint32_t pc;
};

struct Access {
  AccessKind kind;
  Party party;
  /// Generic.
  uint64_t address;
  uint32_t size;
  /// What a write stores, or null if that is not known yet.
  const std::byte *value = nullptr;
  /// For an asynchronous access, which lasts until its ticket is finished.
  Ticket ticket = 0;
  /// TMA and wgmma see ordinary writes only after a proxy fence.
  bool usesAsyncProxy = false;
  /// Another thread has put the same access on record, until the same time.
  bool isRepeat = false;
  /// `ld.global.nc` may miss any write of the same launch.
  bool isNonCoherent = false;
};

/// An earlier access that should have been ordered before a later one.
struct Conflict {
  enum Reason { Unordered, InFlight, NotAwaited, Unfenced, Stale };

  Reason reason;
  AccessKind kind;
  Party party;
  uint64_t address;
};

/// The bits of a word that belong to the bytes in a four-bit mask.
constexpr uint32_t bitsOfBytes(unsigned bytes) {
  return (bytes * 0x204081 & 0x01010101) * 0xff;
}

} // namespace fuse::sim

#endif // FUSE_SIM_CHECK_ACCESS_H
