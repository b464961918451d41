//===- WarpWide.cpp - Shuffles, votes and reductions over a warp ----------===//
//
// By the time one of these runs, all of its members have arrived or exited.
// None of them orders memory.
//
//===----------------------------------------------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"

namespace fuse::sim {

/// The lanes that take part together with \p lane.
static LaneMask groupOf(RegisterFile file, Register members, unsigned lane,
                        LaneMask lanes) {
  return file.get<LaneMask>(members, lane) & lanes;
}

namespace {

struct Shuffle {
  enum Mode { Up, Down, Butterfly, Index };

  Mode mode;
  Register result, isInRange, value, selector, control, members;
};

} // namespace

FUSE_SIM_HOST_DISPATCH static void runShuffle(const Shuffle &shuffle,
                                              RegisterFile file, LaneMask lanes,
                                              std::byte junk) {
  const auto [mode, result, isInRange, value, selector, control, members] =
      shuffle;
  Lanes<int32_t> sources;
  Lanes<uint32_t> junkBits;
  LaneMask inRange = 0;
  for (int self = 0; self < int(warpSize); ++self) {
    int distance = file.get<uint32_t>(selector, self) % warpSize;
    auto limits = file.get<uint32_t>(control, self);
    int segmentMask = (limits >> 8) % warpSize, first = self & segmentMask;
    int bound = first | (limits % warpSize & ~segmentMask);
    int source = mode == Shuffle::Up     ? self - distance
                 : mode == Shuffle::Down ? self + distance
                 : mode == Shuffle::Butterfly
                     ? self ^ distance
                     : first | (distance & ~segmentMask);
    bool isValid = mode == Shuffle::Up ? source >= bound : source <= bound;
    inRange |= laneBits[self] & -LaneMask(isValid);
    sources[self] = isValid ? source : self;
    // What comes from a lane that takes no part is undefined.
    junkBits[self] =
        (groupOf(file, members, self, lanes) >> sources[self] & 1) - 1;
  }
  const uint32_t *values = file.row(value);
  file.setEach(result, lanes, [&](unsigned lane) -> uint32_t {
    return (values[sources[lane]] & ~junkBits[lane]) |
           (uint32_t(junk) * 0x01010101 & junkBits[lane]);
  });
  file.setPredicate(isInRange, inRange, lanes);
}

static void decodeShuffle(Decoder &d) {
  d.expect("sync");
  auto mode = Shuffle::Mode(d.expectOneOf({"up", "down", "bfly", "idx"}));
  auto [result, isInRange] = d.resultAndPredicate(d.type({b32}));
  Shuffle shuffle{mode,         result,       isInRange,  d.input(b32),
                  d.input(b32), d.input(b32), d.members()};
  d.emit(Instruction::Kind::Pure,
         [=](Warp &warp, RegisterFile file, LaneMask lanes) {
           bool isTwin = file != warp.registers;
           warp.block.counters.shuffles += !isTwin;
           runShuffle(shuffle, file, lanes, isTwin ? twinPoison : poison);
         });
}

static void decodeVote(Decoder &d) {
  enum Mode { All, Any, Uniform, Ballot };
  d.expect("sync");
  unsigned mode = d.expectOneOf({"all", "any", "uni", "ballot"});
  Register result = d.result(d.type({mode == Ballot ? b32 : pred}));
  Register vote = d.input(pred), members = d.members();
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    LaneMask votes = file.predicate(vote);
    for (unsigned lane : EachLane(lanes)) {
      LaneMask group = groupOf(file, members, lane, lanes),
               ayes = votes & group;
      LaneMask answers[] = {ayes == group, ayes != 0, ayes == group || !ayes,
                            ayes};
      file.setBits(result, lane, answers[mode]);
    }
  });
}

static void decodeMatch(Decoder &d) {
  d.expect("sync");
  bool needsAll = d.expectOneOf({"any", "all"});
  auto [result, allMatch] = d.resultAndPredicate(b32);
  Register value = d.input(d.type({b32, b64})), members = d.members();
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    Lanes<LaneMask> matches{};
    for (unsigned lane : EachLane(lanes)) {
      LaneMask group = groupOf(file, members, lane, lanes);
      for (unsigned other : EachLane(group))
        if (file.getBits(value, other) == file.getBits(value, lane))
          matches[lane] |= laneBit(other);
      file.setBits(allMatch, lane, matches[lane] == group);
      if (needsAll && matches[lane] != group)
        matches[lane] = 0;
    }
    file.setRow(result, &matches, lanes);
  });
}

static void decodeReduce(Decoder &d) {
  d.expect("sync");
  d.requireChip(80);
  Reduction reduce{expectReductionOp(d), d.type({b32, u32, s32, f32})};
  bool isFloat = reduce.type == f32;
  if (reduce.op > Reduction::Xor || !reduce.isValid() ||
      (isFloat && reduce.op == Reduction::Add))
    d.reject("the operation does not exist for this type");
  if (isFloat)
    d.requireSpecificChip(100);
  reduce.keepsNaN = isFloat && d.accept("NaN");
  uint32_t kept = isFloat && d.accept("abs") ? INT32_MAX : UINT32_MAX;
  Register result = d.result(b32), value = d.input(b32), members = d.members();
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    for (LaneMask rest = lanes; rest;) {
      unsigned first = firstLane(rest);
      LaneMask others = groupOf(file, members, first, rest) & ~laneBit(first);
      uint64_t total = file.getBits(value, first) & kept;
      for (unsigned lane : EachLane(others))
        total = reduce(total, file.getBits(value, lane) & kept);
      file.setEach(result, others | laneBit(first),
                   [=](unsigned) { return uint32_t(total); });
      rest &= ~(others | laneBit(first));
    }
  });
}

static void decodeElect(Decoder &d) {
  d.expect("sync");
  d.requireChip(90);
  auto [leader, isLeader] = d.resultAndPredicate(b32);
  Register members = d.members();
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      unsigned elected = firstLane(groupOf(file, members, lane, lanes));
      file.setBits(leader, lane, elected);
      file.setBits(isLeader, lane, elected == lane);
    }
  });
}

static void decodeActiveMask(Decoder &d) {
  Register result = d.result(d.type({b32}));
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    file.setEach(result, lanes, [=](unsigned) { return lanes; });
  });
}

std::span<const Opcode> warpWideOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"shfl", decodeShuffle}, {"vote", decodeVote},
      {"match", decodeMatch},  {"redux", decodeReduce},
      {"elect", decodeElect},  {"activemask", decodeActiveMask},
  };
  return opcodes;
}

} // namespace fuse::sim
