//===- Warpgroup.h - The wgmma operations of four warps -------------------===//
//
// Each warp issues its quarter of an operation. All four quarters are computed
// in the wait that covers them, from what shared memory holds by then. The
// warps meet in that wait: production kernels let one thread release a buffer
// for the whole warpgroup, so one warp's wait must cover the others' reads.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_WARPGROUP_H
#define FUSE_SIM_MACHINE_WARPGROUP_H

#include "Check/Access.h"
#include "Machine/SharedMatrix.h"
#include "Program/Registers.h"

namespace fuse::sim {

class Warp;

/// A `wgmma.mma_async` instruction.
struct WarpgroupProduct {
  static constexpr unsigned maxColumns = 256;

  unsigned columns = 0;
  Type resultType, leftType, rightType;
  std::vector<Register> accumulators;
  /// The four registers of A, or none if it has a descriptor.
  std::vector<Register> leftRegisters;
  Register leftDescriptor, rightDescriptor, keepsAccumulator;
  bool transposesLeft = false, transposesRight = false;
  bool negates = false, saturates = false;
};

class Warpgroup {
public:
  static constexpr unsigned size = 4;

  void reset();

  void fence(const Warp &warp);
  void issue(Warp &warp, const WarpgroupProduct &product);
  /// If \p from is in flight, puts \p to in flight as well, to get its value
  /// in the same wait. ptxas gives the two one register, and Triton counts on
  /// that at the end of a loop.
  bool deferMove(Warp &warp, Register to, Register from);
  void commit(const Warp &warp);
  /// Completes all committed groups but the newest \p keep.
  void wait(Warp &warp, uint32_t keep);

private:
  struct Issued {
    const WarpgroupProduct *product;
    Party issuer;
    uint64_t leftDescriptor, rightDescriptor;
    bool keepsAccumulator;
    uint32_t group;
    Ticket ticket;
    /// A's registers when it was issued: the values, then the twins. Compilers
    /// reuse their names before the wait, and count on ptxas to rename them.
    std::array<std::array<Fragment, 4>, 2> left;
    /// The moves that follow it, each a destination and a source.
    std::vector<std::array<Register, 2>> moves;
  };
  struct Member {
    Warp *warp = nullptr;
    std::vector<Issued> pending;
    uint32_t committed = 0;
    bool hasFenced = false;
    /// While it waits, how many operations it waits for.
    size_t awaited = 0;
    /// Operations count from 1, and `pending` starts after the completed ones.
    uint64_t completed = 0;
    /// For each row of registers, the last operation that involves it.
    std::vector<uint64_t> lastUsers;

    uint64_t &lastUser(Register reg) {
      return lastUsers[reg.offset / warpSize];
    }
  };

  Member &memberOf(const Warp &warp);
  void recordReads(Warp &warp, const Issued &issued) const;
  void requireAgreement(size_t count) const;
  void multiply(size_t index, bool onTwins) const;
  void performMoves(size_t index) const;
  void complete(size_t count);
  void releaseOperands(ThreadOrder &order, size_t count);

  std::array<Member, size> members;
  std::optional<unsigned> agent;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_WARPGROUP_H
