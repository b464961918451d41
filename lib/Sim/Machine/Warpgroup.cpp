//===- Warpgroup.cpp - The wgmma operations of four warps -----------------===//

#include "Machine/Warpgroup.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/RegisterChecker.h"

#include <algorithm>

namespace fuse::sim {

void Warpgroup::reset() {
  members = {};
  agent.reset();
}

Warpgroup::Member &Warpgroup::memberOf(const Warp &warp) {
  return members[warp.index % size];
}

void Warpgroup::fence(const Warp &warp) { memberOf(warp).hasFenced = true; }
void Warpgroup::commit(const Warp &warp) { ++memberOf(warp).committed; }

static uint64_t readDescriptor(const Warp &warp, Register reg) {
  uint64_t descriptor = warp.uniformValue(reg, allLanes, "a matrix descriptor");
  if (SharedMatrix::hasBaseOffset(descriptor))
    warp.fault(CUDA_ERROR_NOT_SUPPORTED, 0,
               "a matrix descriptor's base offset is not simulated");
  return descriptor;
}

void Warpgroup::issue(Warp &warp, const WarpgroupProduct &product) {
  if (warp.index / size >=
      warp.block.launch.blockSize.volume() / (size * warpSize))
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, 0,
               "wgmma needs a whole warpgroup of 128 threads");
  Member &member = memberOf(warp);
  member.warp = &warp;
  warp.block.noteIssue(warp.party(0), sizeof(Issued));
  Issued &issued = member.pending.emplace_back();
  issued.product = &product;
  issued.issuer = warp.party(0);
  issued.group = member.committed;
  if (product.leftRegisters.empty())
    issued.leftDescriptor = readDescriptor(warp, product.leftDescriptor);
  issued.rightDescriptor = readDescriptor(warp, product.rightDescriptor);
  issued.keepsAccumulator =
      warp.uniformValue(product.keepsAccumulator, allLanes, "scale-d");
  for (size_t i = 0; i < product.leftRegisters.size(); ++i) {
    std::copy_n(warp.registers.row(product.leftRegisters[i]), warpSize,
                issued.left[0][i].begin());
    std::copy_n(warp.twins.row(product.leftRegisters[i]), warpSize,
                issued.left[1][i].begin());
  }
  member.lastUsers.resize(warp.rowCount());
  for (Register reg : product.accumulators)
    member.lastUser(reg) = member.completed + member.pending.size();
  if (!warp.checker)
    return;
  if (!member.hasFenced)
    warp.fault(CUDA_ERROR_LAUNCH_FAILED, 0,
               "missing fence: no wgmma.fence comes before this wgmma");
  warp.checker->hold(product.accumulators, issued.issuer);
  issued.ticket = warp.block.races->order.startAsync();
  recordReads(warp, issued);
}

bool Warpgroup::deferMove(Warp &warp, Register to, Register from) {
  Member &member = memberOf(warp);
  if (member.pending.empty() || member.lastUser(from) <= member.completed)
    return false;
  uint64_t last = std::max(member.lastUser(to), member.lastUser(from));
  member.lastUser(to) = member.lastUser(from) = last;
  Issued &issued = member.pending[last - member.completed - 1];
  warp.block.noteIssue(warp.party(0), sizeof(issued.moves.front()));
  issued.moves.push_back({to, from});
  if (warp.checker)
    warp.checker->hold(issued.moves.back(), issued.issuer);
  return true;
}

void Warpgroup::recordReads(Warp &warp, const Issued &issued) const {
  auto record = [&](SharedMatrix matrix, unsigned firstGroup,
                    unsigned groupCount, bool isRepeat) {
    for (unsigned group = firstGroup; group < firstGroup + groupCount; ++group)
      for (unsigned level = 0; level < SharedMatrix::depth; ++level)
        for (unsigned chunk = 0; chunk < SharedMatrix::chunksPerCore; ++chunk)
          warp.block.races->record({AccessKind::Read, issued.issuer,
                                    matrix.chunkAddress(group, level, chunk),
                                    chunkBytes, nullptr, issued.ticket,
                                    /*usesAsyncProxy=*/true, isRepeat});
  };
  const WarpgroupProduct &product = *issued.product;
  if (product.leftRegisters.empty())
    record({issued.leftDescriptor, product.transposesLeft},
           warp.index % size * 2, 2, /*isRepeat=*/false);
  // All four warps read B, and their reads end together.
  const Member &self = members[warp.index % size];
  bool isRepeat = std::ranges::any_of(members, [&](const Member &other) {
    return &other != &self && other.pending.size() >= self.pending.size();
  });
  record({issued.rightDescriptor, product.transposesRight}, 0,
         product.columns / 8, isRepeat);
}

void Warpgroup::wait(Warp &warp, uint32_t keep) {
  Member &member = memberOf(warp);
  size_t count =
      std::ranges::count_if(member.pending, [&](const Issued &issued) {
        return member.committed - issued.group > keep;
      });
  if (count == 0)
    return;
  member.awaited = count;
  warp.suspend(allLanes);
  if (std::ranges::all_of(members, &Member::awaited))
    complete(count);
}

void Warpgroup::requireAgreement(size_t count) const {
  const Member &first = members.front();
  for (const Member &member : members) {
    for (size_t i = 0; i < std::min(count, member.awaited); ++i) {
      const Issued &ours = member.pending[i];
      const Issued &theirs = first.pending[std::min(i, first.awaited - 1)];
      if (member.awaited != count || ours.product != theirs.product ||
          ours.leftDescriptor != theirs.leftDescriptor ||
          ours.rightDescriptor != theirs.rightDescriptor)
        member.warp->block.launch.report(
            CUDA_ERROR_ILLEGAL_INSTRUCTION,
            "the warps of a warpgroup disagree on their wgmma operations or "
            "descriptors",
            {{"issued", theirs.issuer}, {"issued", ours.issuer}});
    }
  }
}

static Fragment loadCore(const Block &block, Party issuer,
                         const SharedMatrix &matrix, unsigned group,
                         unsigned level, bool onTwins) {
  const Region &shared = block.sharedMemory;
  const std::byte *bytes = onTwins ? shared.start.twin : shared.start.data;
  Fragment core;
  for (unsigned chunk = 0; chunk < SharedMatrix::chunksPerCore; ++chunk) {
    uint64_t address = matrix.chunkAddress(group, level, chunk);
    if (!shared.contains(address, chunkBytes))
      block.launch.report(
          CUDA_ERROR_ILLEGAL_ADDRESS,
          concat("out-of-bounds read by a matrix descriptor: offset ",
                 int64_t(address - shared.base), " of ", shared.size,
                 " bytes of shared memory"),
          {{"issued", issuer}});
    std::memcpy(&core[chunk * chunkBytes / 4], bytes + (address - shared.base),
                chunkBytes);
  }
  return matrix.needsTranspose() ? transposeFragment(core) : core;
}

void Warpgroup::multiply(size_t index, bool onTwins) const {
  const Issued &first = members.front().pending[index];
  const WarpgroupProduct &product = *first.product;
  const Block &block = members.front().warp->block;
  SharedMatrix leftMatrix(first.leftDescriptor, product.transposesLeft);
  SharedMatrix rightMatrix(first.rightDescriptor, product.transposesRight);

  auto loadLeft = [&](unsigned warp) {
    const Issued &issued = members[warp].pending[index];
    std::array<Fragment, 4> a = issued.left[onTwins];
    if (product.leftRegisters.empty())
      for (unsigned i = 0; i < a.size(); ++i)
        a[i] = loadCore(block, issued.issuer, leftMatrix, 2 * warp + i % 2,
                        i / 2, onTwins);
    const Fragment *fragments[] = {&a[0], &a[1], &a[2], &a[3]};
    return LeftTile({fragments, product.leftType});
  };
  LeftTile lefts[size] = {loadLeft(0), loadLeft(1), loadLeft(2), loadLeft(3)};
  if (product.negates)
    for (LeftTile &left : lefts)
      left.negate();

  // Loading all of B first is faster than unpacking a core that was just
  // stored in pieces.
  Fragment cores[WarpgroupProduct::maxColumns / 8][SharedMatrix::depth];
  for (unsigned group = 0; group < product.columns / 8; ++group)
    for (unsigned level = 0; level < SharedMatrix::depth; ++level)
      cores[group][level] =
          loadCore(block, first.issuer, rightMatrix, group, level, onTwins);

  size_t tileRegisters = product.resultType == f16 ? 2 : 4;
  uint32_t *rows[size][4];
  std::array<Accumulator, size> sums;
  for (unsigned warp = 0; warp < size; ++warp) {
    bool keeps = members[warp].pending[index].keepsAccumulator;
    sums[warp] = {product.resultType,
                  product.saturates,
                  {rows[warp], keeps ? tileRegisters : 0},
                  {rows[warp], tileRegisters}};
  }
  for (unsigned group = 0; group < product.columns / 8; ++group) {
    for (unsigned warp = 0; warp < size; ++warp) {
      const Warp &owner = *members[warp].warp;
      RegisterFile file = onTwins ? owner.twins : owner.registers;
      for (unsigned i = 0; i < tileRegisters; ++i)
        rows[warp][i] =
            file.row(product.accumulators[group * tileRegisters + i]);
    }
    const Fragment *right[] = {&cores[group][0], &cores[group][1]};
    multiplyTiles(lefts, {right, product.rightType}, sums);
  }
}

void Warpgroup::performMoves(size_t index) const {
  for (const Member &member : members) {
    Warp &warp = *member.warp;
    for (const auto &move : member.pending[index].moves) {
      for (RegisterFile file : {warp.registers, warp.twins})
        file.setRow(move[0], file.row(move[1]), allLanes);
      warp.block.noteCompletion(sizeof(move));
      if (warp.checker)
        warp.checker->release(move, member.pending[index].issuer);
    }
  }
}

void Warpgroup::complete(size_t count) {
  requireAgreement(count);
  RaceChecker *races = members.front().warp->block.races.get();
  for (size_t index = 0; index < count; ++index) {
    multiply(index, /*onTwins=*/false);
    if (races)
      multiply(index, /*onTwins=*/true);
    performMoves(index);
  }
  if (races)
    releaseOperands(races->order, count);
  for (Member &member : members) {
    member.pending.erase(member.pending.begin(),
                         member.pending.begin() + count);
    member.completed += count;
    member.awaited = 0;
    member.warp->block.noteCompletion(count * sizeof(Issued));
    member.warp->resume(allLanes);
  }
}

void Warpgroup::releaseOperands(ThreadOrder &order, size_t count) {
  if (!agent)
    agent = order.addAgent();
  Clock clock;
  Event completion = order.tick(*agent, clock);
  for (const Member &member : members) {
    order.acquire(member.warp->index, allLanes, clock);
    for (const Issued &issued : std::span(member.pending).first(count)) {
      order.finishAsync(issued.ticket, completion);
      member.warp->checker->release(issued.product->accumulators,
                                    issued.issuer);
    }
  }
}

} // namespace fuse::sim
