//===- BulkCopy.cpp - cp.async.bulk, with and without a tensor map --------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/TensorBox.h"
#include "Machine/WarpAccess.h"

namespace fuse::sim {
namespace {

struct BulkOperation {
  /// A load writes shared memory and reports to an mbarrier. A store reads it,
  /// and belongs to a bulk group.
  bool isLoad = false;
  /// For a tensor copy, the far address is that of the map.
  Address shared, far, barrier;
  std::vector<Register> corner;
  Register size;
  /// A tensor copy takes the type from its map.
  std::optional<Reduction> reduction;
  std::optional<Register> multicastMask;

  void run(Warp &warp, unsigned lane) const;

private:
  void planLinear(Warp &warp, unsigned lane, BulkCopy &copy) const;
  void planTensor(Warp &warp, unsigned lane, BulkCopy &copy) const;
};

} // namespace

void BulkOperation::planLinear(Warp &warp, unsigned lane,
                               BulkCopy &copy) const {
  copy.bytes = warp.registers.get<uint32_t>(size, lane);
  if (copy.bytes % chunkBytes)
    warp.fault(
        CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
        concat("a bulk copy has ", copy.bytes, " bytes, not a multiple of 16"));
  if (copy.bytes == 0)
    return;
  auto locate = [&](const Address &operand, bool isWritten) {
    AccessKind kind = isWritten ? AccessKind::Write : AccessKind::Read;
    uint64_t address = evaluateAddress(warp, lane, operand);
    requireAligned(warp, lane, address, chunkBytes, kind);
    return std::pair(address, findRegion(warp, lane, operand.space, address,
                                         copy.bytes, kind)
                                  .at(address));
  };
  auto [farAddress, farLocation] = locate(far, !isLoad);
  copy.runs.push_back(
      {locate(shared, isLoad).first, copy.bytes, farAddress, farLocation});
}

void BulkOperation::planTensor(Warp &warp, unsigned lane,
                               BulkCopy &copy) const {
  TensorMap map = readTensorMap(warp, lane, evaluateAddress(warp, lane, far));
  std::vector<int32_t> coordinates;
  coordinates.reserve(corner.size());
  for (Register reg : corner)
    coordinates.push_back(warp.registers.get<int32_t>(reg, lane));
  planTensorCopy(warp, lane, map, coordinates,
                 evaluateAddress(warp, lane, shared), copy);
  if (!copy.reduction)
    return;
  copy.reduction->type = map.element;
  if (!copy.reduction->isValid())
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
               "the reduction does not exist for the tensor's type");
}

void BulkOperation::run(Warp &warp, unsigned lane) const {
  if (multicastMask && warp.registers.getBits(*multicastMask, lane) != 1)
    warp.fault(CUDA_ERROR_ILLEGAL_ADDRESS, lane,
               "the cluster has only one block");
  BulkCopy copy{warp.party(lane), isLoad};
  copy.reduction = reduction;
  if (corner.empty())
    planLinear(warp, lane, copy);
  else
    planTensor(warp, lane, copy);
  copy.start(warp.block);
  if (!isLoad)
    return warp.bulkStores[lane].add(std::move(copy));
  ++warp.block.mbarrierChanges;
  warp.block.mbarriers.find({warp, lane}, evaluateAddress(warp, lane, barrier))
      .addLoad(std::move(copy));
}

/// Takes `[address]`, or `[map, {coordinates}]` if \p rank is not zero.
static void takeFarEnd(Decoder &d, Space space, unsigned rank,
                       BulkOperation &operation) {
  if (rank == 0) {
    operation.far = d.address(space);
    return;
  }
  const ptx::Operand &operand = d.takeOperand();
  if (operand.kind != ptx::Operand::Address || operand.elements.size() != 2 ||
      operand.elements[1].elements.size() != rank)
    d.reject("expected a tensor map and ", rank, " coordinates in brackets");
  operation.far = d.bindAddress(operand.elements[0], Space::Generic);
  for (const ptx::Operand &coordinate : operand.elements[1].elements)
    operation.corner.push_back(d.bindInput(coordinate, s32));
}

/// Returns 0 for a copy without a tensor map.
static unsigned takeRank(Decoder &d) {
  if (!d.accept("tensor"))
    return 0;
  d.accept("tile");
  if (d.acceptPrefixed("im2col"))
    d.reject("the im2col modes are not simulated");
  return 1 + d.expectOneOf({"1d", "2d", "3d", "4d", "5d"});
}

static Reduction takeReduction(Decoder &d, bool isTensor) {
  Reduction::Op op = expectReductionOp(d);
  d.accept("noftz");
  Reduction reduction{op, isTensor ? u32
                                   : d.type({b32, b64, u32, u64, s32, s64, f16,
                                             bf16, f32, f64})};
  if (op == Reduction::Exchange || !reduction.isValid())
    d.reject("the operation does not exist for this type");
  return reduction;
}

static void decodeCopy(Decoder &d) {
  BulkOperation operation;
  unsigned rank = takeRank(d);
  if (d.accept("reduce"))
    operation.reduction = takeReduction(d, rank != 0);
  Space to = d.space(), from = d.space();
  operation.isLoad = to == Space::Shared;
  Space farSpace = operation.isLoad ? from : to;
  bool isBetweenBlocks = farSpace == Space::Shared && rank == 0;
  if ((!operation.isLoad && from != Space::Shared) ||
      (farSpace != Space::Global && !isBetweenBlocks))
    d.reject("these state spaces cannot be the ends of a bulk copy");
  d.expect(operation.isLoad ? "mbarrier::complete_tx::bytes" : "bulk_group");

  if (operation.isLoad)
    operation.shared = d.address(Space::Shared);
  takeFarEnd(d, farSpace, rank, operation);
  if (!operation.isLoad)
    operation.shared = d.address(Space::Shared);
  if (rank == 0)
    operation.size = d.input(u32);
  if (operation.isLoad)
    operation.barrier = d.address(Space::Shared);
  if (operation.isLoad && d.accept("multicast::cluster"))
    operation.multicastMask = d.input(b16);
  if (acceptCacheHints(d))
    d.input(b64);
  d.emitEffect([operation](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      operation.run(warp, lane);
  });
}

static void decodePrefetch(Decoder &d) {
  BulkOperation unused;
  unsigned rank = takeRank(d);
  d.expect("L2");
  d.expect("global");
  takeFarEnd(d, Space::Global, rank, unused);
  if (rank == 0)
    d.input(u32);
  if (acceptCacheHints(d))
    d.input(b64);
  d.emitNothing();
}

static void decodeWait(Decoder &d) {
  bool onlyReads = d.accept("read");
  uint32_t keep = d.literal(0, INT32_MAX);
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      warp.bulkStores[lane].wait(warp.block, warp.thread(lane), keep,
                                 onlyReads);
  });
}

void decodeBulkCopy(Decoder &d) {
  d.requireChip(90);
  if (d.accept("commit_group"))
    d.emitEffect([](Warp &warp, LaneMask lanes) {
      for (unsigned lane : EachLane(lanes))
        warp.bulkStores[lane].commit();
    });
  else if (d.accept("wait_group"))
    decodeWait(d);
  else if (d.accept("prefetch"))
    decodePrefetch(d);
  else
    decodeCopy(d);
}

} // namespace fuse::sim
