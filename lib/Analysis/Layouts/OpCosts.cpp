//===- OpCosts.cpp - Accesses, arithmetic and reductions ------------------===//
//
// Replication has no cost of its own. It shows as more slots in each thread,
// and so as more of every instruction.
//
//===----------------------------------------------------------------------===//

#include "OpCosts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t kSectorBytes = 32;
static constexpr int64_t kLineBytes = 128;

/// A division or a math function, which is a sequence of instructions.
static constexpr Cost kSlowOpCost = 8 * kInstructionCost;

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

AccessPattern::AccessPattern(RankedTensorType tile)
    : shape(tile.getShape()),
      elementBytes(getStorageBytes(tile.getElementType())),
      strides(tile.getRank()) {}

void AccessPattern::setAlignment(int64_t bytes) {
  width = std::clamp(bytes, elementBytes, kMaxAccessBytes) / elementBytes;
}

void AccessPattern::addDistantDims() {
  int64_t extent = 1;
  for (int64_t dim : order)
    extent += (shape[dim] - 1) * strides[dim];
  // The longest first: in a transposition, that is the other side's lanes.
  auto distant = llvm::filter_to_vector(
      llvm::reverse(llvm::seq<int64_t>(shape.size())),
      [&](int64_t dim) { return !llvm::is_contained(order, dim); });
  llvm::stable_sort(distant,
                    [&](int64_t a, int64_t b) { return shape[a] > shape[b]; });
  for (int64_t dim : distant) {
    order.push_back(dim);
    strides[dim] = llvm::alignTo(extent, kLineBytes);
    extent = strides[dim] * shape[dim];
  }
}

AccessPattern AccessPattern::forWindow(RankedTensorType tile, Value memory,
                                       const WindowAlignment &alignment) {
  auto buffer = cast<MemRefType>(memory.getType());
  AccessPattern pattern(tile);
  SmallVector<int64_t> bufferStrides = buffer.getStridesAndOffset().first;
  ArrayRef<int64_t> strides = ArrayRef(bufferStrides).take_back(tile.getRank());
  // Rows that are a line or more apart cost the same however far that is.
  for (int64_t dim : llvm::reverse(llvm::seq(tile.getRank()))) {
    if (strides[dim] > 0 && strides[dim] < kLineBytes &&
        pattern.shape[dim] > 1) {
      pattern.order.push_back(dim);
      pattern.strides[dim] = strides[dim];
    }
  }
  llvm::stable_sort(pattern.order, [&](int64_t a, int64_t b) {
    return strides[a] < strides[b];
  });

  if (!pattern.order.empty() && pattern.order.front() == alignment.dim)
    pattern.setAlignment(alignment.bytes);
  pattern.addDistantDims();

  // Banks repeat, so there it does matter how far apart rows are.
  pattern.isShared = isSharedBuffer(buffer) && buffer.hasStaticShape() &&
                     buffer.getLayout().isIdentity();
  if (pattern.isShared) {
    pattern.strides.assign(strides.begin(), strides.end());
    pattern.swizzleBytes = getSwizzleBytes(memory);
  }
  return pattern;
}

AccessPattern AccessPattern::forRuns(RankedTensorType tile, MemRefType buffer,
                                     std::optional<int64_t> runDim,
                                     int64_t alignment,
                                     ArrayRef<int64_t> order) {
  AccessPattern pattern(tile);
  pattern.isShared = isSharedBuffer(buffer);
  if (runDim) {
    pattern.order.push_back(*runDim);
    pattern.setAlignment(alignment);
  } else if (!order.empty() && !buffer.hasStaticShape()) {
    pattern.rowDim = order.front();
  }
  llvm::copy_if(order, std::back_inserter(pattern.order),
                [&](int64_t dim) { return dim != runDim; });
  int64_t stride = 1;
  for (int64_t dim : pattern.order)
    pattern.strides[dim] = std::exchange(stride, stride * pattern.shape[dim]);
  pattern.addDistantDims();
  return pattern;
}

AccessPattern AccessPattern::forWholeRuns(RankedTensorType offsets,
                                          int64_t runBytes) {
  AccessPattern pattern(offsets);
  pattern.elementBytes = runBytes;
  pattern.order.push_back(offsets.getRank() - 1);
  pattern.strides.back() = 1;
  pattern.addDistantDims();
  return pattern;
}

SmallVector<Layout, 0> AccessPattern::propose(int64_t numWarps) const {
  SmallVector<int64_t> runs(shape.size(), 1);
  if (width > 1)
    runs[order.front()] = std::gcd(width, shape[order.front()]);
  auto farFirst = llvm::to_vector(llvm::reverse(order));
  return {Layout::getBlocked(shape, numWarps, runs, order, order),
          Layout::getBlocked(shape, numWarps, runs, order, farFirst)};
}

std::array<int64_t, kLanesPerWarp>
AccessPattern::getAddresses(const Layout &layout) const {
  std::array<int64_t, kLanesPerWarp> addresses{};
  for (auto [lane, address] : llvm::enumerate(addresses)) {
    int64_t element = layout.getThreadOffset(lane);
    for (size_t dim = shape.size(); dim-- > 0; element /= shape[dim])
      address += element % shape[dim] * strides[dim] * elementBytes;
    if (swizzleBytes == 0)
      continue;
    // Panels start in the same bank, and any distance keeps them apart.
    constexpr int64_t kPanelBytes = int64_t{1} << 32;
    int64_t rowBytes =
        shape.size() > 1 ? strides.end()[-2] * elementBytes : kPanelBytes;
    int64_t row = address / rowBytes, column = address % rowBytes;
    address = row * swizzleBytes + column % swizzleBytes;
    address ^= address / kLineBytes * kMaxAccessBytes % swizzleBytes;
    address += column / swizzleBytes * kPanelBytes;
  }
  return addresses;
}

/// The lanes whose accesses fill 128 bytes are served together, in as many
/// passes as one bank has different words for them.
static int64_t countWavefronts(ArrayRef<int64_t> addresses, int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 4);
  int64_t wavefronts = 0, lanes = kLineBytes / bytes;
  for (; !addresses.empty(); addresses = addresses.drop_front(lanes)) {
    SmallVector<int64_t, kLanesPerWarp> seen, depths(lanes);
    for (int64_t address : addresses.take_front(lanes)) {
      if (llvm::is_contained(seen, address / bytes))
        continue;
      seen.push_back(address / bytes);
      ++depths[address / bytes % lanes];
    }
    wavefronts += *llvm::max_element(depths);
  }
  return wavefronts;
}

Cost AccessPattern::getCost(const MatrixLoad &matrices) const {
  // A matrix is one register of each lane, and takes the addresses of eight.
  int64_t lanes = std::ssize(matrices.elements) * elementBytes / 4 * 8;
  std::array addresses = getAddresses(matrices.rows);
  return matrices.rows.getNumSlots() * elementBytes / kMatrixRowBytes *
         (kInstructionCost +
          kWavefrontCost *
              countWavefronts(ArrayRef(addresses).take_front(lanes),
                              kMatrixRowBytes));
}

int64_t AccessPattern::countExtraPointers(const Layout &layout) const {
  if (!rowDim || !layout.isTiled())
    return 0;
  return layout.getNumSlots() / layout.getSpread(Owner::Slot, *rowDim) - 1;
}

Cost AccessPattern::getCost(const Layout &layout) const {
  std::array addresses = getAddresses(layout);
  int64_t moved =
      width > 1 ? std::gcd(width, layout.getRunLength(order.front())) : 1;
  int64_t instructions = layout.getNumSlots() / moved;
  if (isShared)
    return instructions *
           (kInstructionCost +
            kWavefrontCost * countWavefronts(addresses, moved * elementBytes));

  llvm::sort(addresses);
  int64_t sectors = 1, lines = 1;
  for (auto [last, next] : llvm::zip(addresses, llvm::drop_begin(addresses))) {
    sectors += last / kSectorBytes != next / kSectorBytes;
    lines += last / kLineBytes != next / kLineBytes;
  }

  // Of the warps that hold the same elements, one goes to memory for them.
  int64_t copies = 1;
  for (const Digit &digit : layout.getDigits(Owner::Warp))
    copies *= digit.isReplicated() ? digit.size : 1;
  int64_t fetches = instructions;
  if (cachesRuns)
    fetches =
        layout.getNumSlots() / std::gcd(kMaxAccessBytes / elementBytes,
                                        layout.getRunLength(order.front()));
  return (instructions + countExtraPointers(layout)) * kInstructionCost +
         fetches * lines * kWavefrontCost +
         fetches * sectors * kSectorCost / copies;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Cost fuse::getScalarCost(Operation *op) {
  Cost cost = 0;
  op->walk([&](Operation *nested) {
    if (nested->getNumRegions() > 0 ||
        nested->hasTrait<OpTrait::IsTerminator>())
      return;
    bool isSlow = isa_and_present<math::MathDialect>(nested->getDialect()) ||
                  isa<arith::DivFOp, arith::RemFOp, arith::DivSIOp,
                      arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(nested);
    cost += isSlow ? kSlowOpCost : kInstructionCost;
  });
  return cost;
}

Cost fuse::getReductionCost(MultiReduceOp op, const Layout &layout) {
  bool keepsOrder = !op.getKind();
  Cost combine = keepsOrder ? getScalarCost(op) : kInstructionCost;
  int64_t words = 0;
  for (Value source : op.getSources())
    words += llvm::divideCeil(getStorageBytes(getElementTypeOrSelf(source)), 4);

  // A kind empties the slots first. A combiner must take digits as they come.
  auto digits =
      llvm::filter_to_vector(layout.getDigits(), [&](const Digit &digit) {
        return digit.dim == op.getDim();
      });
  llvm::sort(digits, [&](const Digit &a, const Digit &b) {
    return keepsOrder
               ? a.stride < b.stride
               : std::tie(b.owner, a.stride) < std::tie(a.owner, b.stride);
  });

  Cost cost =
      layout.getSpread(Owner::Warp, op.getDim()) > 1 ? 2 * kBarrierCost : 0;
  int64_t live = layout.getNumSlots();
  for (const Digit &digit : digits) {
    if (digit.owner == Owner::Slot) {
      cost += (live - live / digit.size) * combine;
      live /= digit.size;
    } else {
      // Warps exchange through memory what lanes exchange by shuffles, and each
      // stores its share first.
      int64_t steps = llvm::Log2_64_Ceil(digit.size);
      steps += digit.owner == Owner::Warp ? 2 : 0;
      cost += live * steps * (words * kShuffleCost + combine);
    }
  }
  return cost;
}

Layout fuse::proposeLongRuns(ArrayRef<int64_t> shape, int64_t dim,
                             int64_t numWarps) {
  int64_t threads = numWarps * kLanesPerWarp;
  int64_t sharers =
      threads / std::gcd(threads, llvm::product_of(shape) / shape[dim]);
  SmallVector<int64_t> runs(shape.size(), 1);
  runs[dim] = shape[dim] / std::gcd(shape[dim], sharers);
  auto others =
      llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(shape.size())));
  llvm::erase(others, dim);
  SmallVector<int64_t> laneOrder = {dim}, warpOrder = others;
  laneOrder.append(others);
  warpOrder.push_back(dim);
  return Layout::getBlocked(shape, numWarps, runs, laneOrder, warpOrder);
}
