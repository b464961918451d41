//===- WindowAlignment.cpp - How wide a window's accesses can be ----------===//

#include "fuse-mlir/Analysis/WindowAlignment.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

/// Offsets are short expressions. The limit keeps odd ones from taking long.
static constexpr int maxDepth = 8;

/// The part of `number` that matters to alignment: a power of two up to 16.
static int64_t getDivisor(int64_t number) {
  return std::gcd(number % bufferAlignment, bufferAlignment);
}

static int64_t getDivisor(Value value, int depth = maxDepth) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return getDivisor(*constant);
  if (depth == 0)
    return 1;
  auto divisorOf = [&](Value other) { return getDivisor(other, depth - 1); };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return std::min(divisorOf(loop.getLowerBound()), divisorOf(loop.getStep()));
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return std::min(divisorOf(op->getOperand(0)), divisorOf(op->getOperand(1)));
  if (isa_and_present<arith::MulIOp>(op))
    return getDivisor(divisorOf(op->getOperand(0)) *
                      divisorOf(op->getOperand(1)));
  if (isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return divisorOf(op->getOperand(0));
  return 1;
}

/// The most that an index can be when read as unsigned.
static uint64_t getUpperBound(Value index, int depth = maxDepth) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  if (depth == 0)
    return UINT64_MAX;
  auto boundOf = [&](Value other) { return getUpperBound(other, depth - 1); };
  if (scf::ForOp loop = scf::getForInductionVarOwner(index);
      loop && boundOf(loop.getLowerBound()) <= INT64_MAX) {
    uint64_t end =
        std::min<uint64_t>(boundOf(loop.getUpperBound()),
                           loop.getUnsignedCmp() ? UINT64_MAX : INT64_MAX);
    std::optional<int64_t> first = getConstantIntValue(loop.getLowerBound());
    int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
    if (!first || step <= 0 || end > INT64_MAX || end <= uint64_t(*first))
      return end;
    return *first + (end - 1 - *first) / step * step;
  }
  Operation *op = index.getDefiningOp();
  if (isa_and_present<gpu::BlockIdOp, gpu::GridDimOp>(op))
    return INT32_MAX;
  if (isa_and_present<arith::AddIOp>(op))
    return llvm::SaturatingAdd(boundOf(op->getOperand(0)),
                               boundOf(op->getOperand(1)));
  if (isa_and_present<arith::MulIOp>(op))
    return llvm::SaturatingMultiply(boundOf(op->getOperand(0)),
                                    boundOf(op->getOperand(1)));
  if (isa_and_present<arith::RemUIOp>(op))
    return std::min(boundOf(op->getOperand(0)), boundOf(op->getOperand(1)) - 1);
  if (isa_and_present<arith::DivUIOp>(op))
    return boundOf(op->getOperand(0));
  return UINT64_MAX;
}

static Clip getClip(Value offset, int64_t extent, int64_t size) {
  uint64_t most = getUpperBound(offset);
  if (most > INT64_MAX)
    return Clip::Both;
  return ShapedType::isStatic(size) && int64_t(most) <= size - extent
             ? Clip::None
             : Clip::End;
}

/// A dynamic stride of a row-major buffer still has the static sizes in it.
static int64_t getStrideDivisor(MemRefType buffer, int64_t dim,
                                int64_t stride) {
  if (ShapedType::isStatic(stride))
    return getDivisor(stride);
  int64_t divisor = 1;
  if (buffer.getLayout().isIdentity())
    for (int64_t size : buffer.getShape().drop_front(dim + 1))
      if (ShapedType::isStatic(size))
        divisor = getDivisor(divisor * getDivisor(size));
  return divisor;
}

WindowAlignment fuse::getWindowAlignment(MemRefType buffer, ValueRange offsets,
                                         ArrayRef<int64_t> tileShape,
                                         int64_t promise, bool inBounds) {
  auto [strides, start] = buffer.getStridesAndOffset();
  int64_t leading = buffer.getRank() - std::ssize(tileShape);
  auto getExtent = [&](int64_t dim) {
    return dim < leading ? 1 : tileShape[dim - leading];
  };
  SmallVector<Clip, 4> clips;
  for (auto [dim, size] : llvm::enumerate(buffer.getShape()))
    clips.push_back(inBounds ? Clip::None
                             : getClip(offsets[dim], getExtent(dim), size));
  auto dims = llvm::reverse(llvm::seq(buffer.getRank()));
  auto consecutive = llvm::find_if(dims, [&](int64_t dim) {
    return strides[dim] == 1 && getExtent(dim) > 1;
  });
  if (consecutive == dims.end())
    return {clips};
  int64_t line = *consecutive;

  int64_t elements = ShapedType::isStatic(start) ? getDivisor(start) : 1;
  for (int64_t dim : dims) {
    int64_t step =
        dim != line && getExtent(dim) > 1 ? 1 : getDivisor(offsets[dim]);
    elements =
        std::min(elements, step * getStrideDivisor(buffer, dim, strides[dim]));
  }
  int64_t bytes =
      getDivisor(elements * getStorageBytes(buffer.getElementType()));
  int64_t size = buffer.isDynamicDim(line) ? 1 : buffer.getDimSize(line);
  return {clips, line - leading,
          line == buffer.getRank() - 1 ? std::max(bytes, promise) : bytes,
          std::min(getDivisor(offsets[line]), getDivisor(size)),
          clips[line] != Clip::Both ? bufferAlignment
                                    : getDivisor(offsets[line])};
}

std::optional<MatrixLoad> fuse::planMatrixLoad(MemRefType buffer,
                                               const WindowAlignment &window,
                                               const Layout &layout) {
  if (!isSharedBuffer(buffer) || window.dim != layout.getRank() - 1 ||
      window.bytes < kMatrixRowBytes ||
      llvm::count(window.clips, Clip::None) != buffer.getRank())
    return std::nullopt;
  return MatrixLoad::plan(layout, getStorageBytes(buffer.getElementType()));
}
