//===- Instruction.h - An instruction, decoded once -----------------------===//

#ifndef FUSE_SIM_PROGRAM_INSTRUCTION_H
#define FUSE_SIM_PROGRAM_INSTRUCTION_H

#include "Program/Registers.h"
#include "Ptx/Type.h"

#include <memory>
#include <utility>
#include <vector>

namespace fuse::sim {

class Warp;
namespace ptx {
struct Statement;
} // namespace ptx

/// A register plus an offset, in one state space.
struct Address {
  Register base;
  uint64_t offset = 0;
  Space space = Space::Generic;
};

/// What an instruction does, with its operands and modifiers bound.
class Action {
public:
  virtual ~Action() = default;
  /// \p lanes are those that are active and pass the guard; never none.
  virtual void run(Warp &warp, RegisterFile registers,
                   LaneMask lanes) const = 0;
};

struct Instruction {
  /// How the instruction treats the twin registers (see Storage.h).
  enum class Kind : uint8_t {
    /// Only maps registers to registers, so it runs on the twins as well.
    Pure,
    /// Runs once. Its inputs must be defined, and then so are its results.
    Effect,
    /// An effect that carries its payload and results between twins itself.
    Transfer,
  };

  /// The lanes that must have arrived before the instruction runs.
  enum class Gather : uint8_t {
    None,
    /// Those that `members` names and that have not exited.
    Members,
    /// All that have not exited.
    LiveLanes,
    /// All 32.
    WholeWarp,
  };

  std::unique_ptr<Action> action;
  Register guard;
  /// Of two diverged parts of a warp, the one at the lower rank runs first.
  uint32_t rank = 0;
  Kind kind = Kind::Pure;
  Gather gather = Gather::None;
  bool fallsThrough = true;
  /// Whether it may name accumulators that a `wgmma` has in flight.
  bool chainsAccumulators = false;
  /// A `mov` of one whole word, which ptxas takes as a second name for a value.
  bool renames = false;
  Register members;

  std::vector<Register> results;
  std::vector<Register> inputs;
  /// Inputs that are only moved, and may be uninitialised.
  std::vector<Register> payload;
  std::vector<uint32_t> branchTargets;
  const ptx::Statement *statement = nullptr;
};

} // namespace fuse::sim

#endif // FUSE_SIM_PROGRAM_INSTRUCTION_H
