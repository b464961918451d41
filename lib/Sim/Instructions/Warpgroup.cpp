//===- Warpgroup.cpp - wgmma and setmaxnreg -------------------------------===//

#include "Decode/Symbols.h"
#include "Instructions/InstructionSet.h"
#include "Instructions/MatrixShape.h"
#include "Machine/Block.h"

namespace fuse::sim {

static bool takeSign(Decoder &d) {
  int64_t scale = d.literal(-1, 1);
  if (scale == 0)
    d.reject("a scale must be 1 or -1");
  return scale < 0;
}

static void checkShape(Decoder &d, MatrixShape shape, Type element) {
  unsigned step = element.isFloat() || shape.n <= 32 ? 8 : 16;
  if (shape.m != 64 || shape.n > WarpgroupProduct::maxColumns ||
      shape.n % step || element.bits() < 8 || shape.k * element.bits() != 256)
    d.reject("unsupported shape for these types");
}

static void decodeProduct(Decoder &d) {
  MatrixShape shape = expectShape(d);
  ProductTypes types = expectProductTypes(d);
  checkShape(d, shape, types.left);

  WarpgroupProduct product;
  product.columns = shape.n;
  product.resultType = types.result;
  product.leftType = types.left;
  product.rightType = types.right;
  product.saturates = types.result == s32 && d.accept("satfinite");
  product.accumulators = d.results(b32, shape.n * types.result.bits() / 64);
  if (d.atVector())
    product.leftRegisters = d.payload(b32, 4);
  else
    product.leftDescriptor = d.input(b64);
  product.rightDescriptor = d.input(b64);
  product.keepsAccumulator = d.input(pred);
  if (types.left.isFloat()) {
    product.negates = takeSign(d);
    product.negates ^= takeSign(d);
  }
  if (types.left.bits() == 16) {
    product.transposesLeft = product.leftRegisters.empty() && d.literal(0, 1);
    product.transposesRight = d.literal(0, 1);
  }

  d.instruction.chainsAccumulators = true;
  uint64_t flopsPerWarp = 2 * 16 * shape.n * shape.k;
  d.emitTransfer([=](Warp &warp, LaneMask) {
    ++warp.block.counters.mmaInstructions;
    warp.block.counters.mmaFlops += flopsPerWarp;
    warp.warpgroup().issue(warp, product);
  });
}

static void decodeWgmma(Decoder &d) {
  enum Action { Multiply, Fence, Commit, Wait };
  d.requireExactChip(90);
  expectWholeWarp(d);
  switch (Action(
      d.expectOneOf({"mma_async", "fence", "commit_group", "wait_group"}))) {
  case Multiply:
    return decodeProduct(d);
  case Fence:
    return d.emitEffect(
        [](Warp &warp, LaneMask) { warp.warpgroup().fence(warp); });
  case Commit:
    return d.emitEffect(
        [](Warp &warp, LaneMask) { warp.warpgroup().commit(warp); });
  case Wait:
    return d.emitEffect([keep = d.literal(0, INT32_MAX)](Warp &warp, LaneMask) {
      warp.warpgroup().wait(warp, keep);
    });
  }
}

/// Moves registers between a warp and its block's pool. In a kernel with no
/// bound on its registers, ptxas drops the instruction.
static void resizeRegisters(Warp &warp, unsigned count, bool grows) {
  if (!warp.registerBudget)
    return;
  if (grows ? count < warp.registerBudget : count > warp.registerBudget)
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, 0,
               concat("setmaxnreg cannot ", grows ? "increase" : "decrease",
                      " ", warp.registerBudget, " registers to ", count));
  unsigned available = warp.registerBudget + warp.block.spareRegisters;
  if (count > available)
    return warp.retryLater(allLanes);
  warp.block.spareRegisters = available - count;
  warp.registerBudget = count;
  if (!grows)
    for (Warp &other : warp.block.warps)
      other.paths.wake(Path::Retrying);
}

static void decodeSetMaxRegisters(Decoder &d) {
  d.requireSpecificChip(90);
  expectWholeWarp(d);
  bool grows = d.expectOneOf({"dec", "inc"});
  d.type({u32});
  unsigned count = d.literal(24, 256);
  if (count % 8)
    d.reject("the register count must be a multiple of 8");
  unsigned &largest = d.symbols.kernel.largestRegisterRequest;
  largest = std::max(largest, count);
  d.emitEffect(
      [=](Warp &warp, LaneMask) { resizeRegisters(warp, count, grows); });
}

std::span<const Opcode> warpgroupOpcodes() {
  static constexpr Opcode opcodes[] = {{"wgmma", decodeWgmma},
                                       {"setmaxnreg", decodeSetMaxRegisters}};
  return opcodes;
}

} // namespace fuse::sim
