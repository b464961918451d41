//===- MapVerifier.cpp - Faults that the types show in a map --------------===//
//
// Each fault is a set of integer points, and upstream's Presburger library
// finds one of them, if there is any, for the message.
//
//===----------------------------------------------------------------------===//

#include "MapVerifier.h"

#include "ArgTable.h"
#include "mlir/Analysis/FlatLinearValueConstraints.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IntegerSet.h"

using namespace mlir;
using namespace mlir::fuse;
using Access = MapVerifier::Access;

static bool mentionsSymbol(AffineExpr expr) {
  bool isFound = false;
  expr.walk([&](AffineExpr part) { isFound |= isa<AffineSymbolExpr>(part); });
  return isFound;
}

namespace {
/// Conditions on the points of one or two blocks.
class Search {
public:
  /// Gives the coordinates of a new point, which is among the first `assumed`
  /// of each dynamic extent.
  SmallVector<AffineExpr> addPoint(const Access &access, int64_t assumed);
  void require(AffineExpr nonNegative) { add(nonNegative, /*isZero=*/false); }
  void requireEqual(ArrayRef<AffineExpr> a, ArrayRef<AffineExpr> b);
  /// The coordinates of all points. Nothing if there are none, or if the search
  /// could take long.
  std::optional<SmallVector<int64_t>> find() const;

private:
  void add(AffineExpr expr, bool isZero) {
    hasSymbols |= mentionsSymbol(expr);
    conditions.push_back(expr);
    equalities.push_back(isZero);
  }

  unsigned numDims = 0;
  bool hasSymbols = false;
  SmallVector<AffineExpr> conditions;
  SmallVector<bool> equalities;
};
} // namespace

SmallVector<AffineExpr> Search::addPoint(const Access &access,
                                         int64_t assumed) {
  SmallVector<AffineExpr> point;
  for (int64_t extent : access.extents) {
    point.push_back(getAffineDimExpr(numDims++, access.op->getContext()));
    require(point.back());
    require((ShapedType::isDynamic(extent) ? assumed : extent) - 1 -
            point.back());
  }
  return point;
}

void Search::requireEqual(ArrayRef<AffineExpr> a, ArrayRef<AffineExpr> b) {
  for (auto [left, right] : llvm::zip_equal(a, b)) {
    // They must not cancel: a symbol may have another value at the other point.
    hasSymbols |= mentionsSymbol(left);
    add(left - right, /*isZero=*/true);
  }
}

std::optional<SmallVector<int64_t>> Search::find() const {
  // The time is exponential in the number of divisions, and upstream multiplies
  // constants in 64 bits.
  constexpr int64_t maxDivisions = 8;
  constexpr double maxProduct = 0x1p62;
  int64_t divisions = 0;
  for (AffineExpr condition : conditions) {
    double product = 1;
    condition.walk([&](AffineExpr part) {
      divisions += isa<AffineBinaryOpExpr>(part) &&
                   part.getKind() != AffineExprKind::Add &&
                   part.getKind() != AffineExprKind::Mul;
      if (auto constant = dyn_cast<AffineConstantExpr>(part))
        product *= std::max(std::abs(double(constant.getValue())), 1.0);
    });
    if (hasSymbols || product > maxProduct || divisions > maxDivisions)
      return std::nullopt;
  }
  if (conditions.empty())
    return SmallVector<int64_t>();

  std::vector<SmallVector<int64_t, 8>> rows;
  FlatLinearConstraints system;
  if (failed(getFlattenedAffineExprs(
          IntegerSet::get(numDims, 0, conditions, equalities), &rows, &system)))
    return std::nullopt;
  for (auto [row, isZero] : llvm::zip_equal(rows, equalities))
    isZero ? system.addEquality(row) : system.addInequality(row);
  auto sample = system.findIntegerSample();
  if (!sample)
    return std::nullopt;
  return llvm::to_vector_of<int64_t>(llvm::map_range(
      ArrayRef(*sample).take_front(numDims),
      [](const llvm::DynamicAPInt &value) { return int64_t(value); }));
}

static SmallVector<AffineExpr> getElement(AffineMap map,
                                          ArrayRef<AffineExpr> point) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr result) {
    return result.replaceDims(point);
  });
}

/// Symbols that are not constants stay.
template <typename Op>
static Access getAccess(Op op, ArrayRef<int64_t> extents) {
  AffineMap map = *op.getMap();
  SmallVector<AffineExpr> symbols;
  for (auto [i, symbol] : llvm::enumerate(op.getSymbols())) {
    std::optional<int64_t> value = getConstantIntValue(symbol);
    symbols.push_back(value ? getAffineConstantExpr(*value, op.getContext())
                            : getAffineSymbolExpr(i, op.getContext()));
  }
  return {op,
          map.replaceDimsAndSymbols({}, symbols, map.getNumDims(),
                                    map.getNumSymbols()),
          llvm::to_vector(extents)};
}

static void addBox(Access &access) {
  SmallVector<std::optional<int64_t>> first(access.map.getNumInputs());
  SmallVector<std::optional<int64_t>> last = first;
  for (auto [dim, extent] : llvm::enumerate(access.extents)) {
    first[dim] = 0;
    if (ShapedType::isStatic(extent))
      last[dim] = extent - 1;
  }
  for (AffineExpr result : access.map.getResults()) {
    auto getBound = [&](bool isUpper) {
      return getBoundForAffineExpr(result, access.map.getNumDims(),
                                   access.map.getNumSymbols(), first, last,
                                   isUpper);
    };
    access.box.emplace_back(getBound(false).value_or(INT64_MIN),
                            getBound(true).value_or(INT64_MAX));
  }
}

static bool dividesBadly(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary || expr.getKind() == AffineExprKind::Add ||
      expr.getKind() == AffineExprKind::Mul)
    return false;
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return divisor && divisor.getValue() <= 0;
}

static LogicalResult verifyForm(const Access &access, size_t rank) {
  if (access.map.getNumDims() != access.extents.size() ||
      access.map.getNumResults() != rank)
    return access.op->emitOpError("needs a map from the block's ")
           << access.extents.size() << " dimension(s) to the argument's "
           << rank;
  bool isUndefined = false;
  access.map.walkExprs(
      [&](AffineExpr part) { isUndefined |= dividesBadly(part); });
  if (isUndefined)
    return access.op->emitOpError("has a map whose divisor is not positive");
  return success();
}

static LogicalResult verifyBounds(const Access &access,
                                  ArrayRef<int64_t> shape) {
  for (auto [dim, size] : llvm::enumerate(shape)) {
    AffineExpr coordinate = access.map.getResult(dim);
    auto [least, largest] = access.box[dim];
    for (bool isBefore : {true, false}) {
      if (isBefore ? least >= 0 : ShapedType::isDynamic(size) || largest < size)
        continue;
      Search search;
      search.addPoint(access, /*assumed=*/1);
      search.require(isBefore ? -1 - coordinate : coordinate - size);
      std::optional<SmallVector<int64_t>> point = search.find();
      if (!point)
        continue;
      InFlightDiagnostic error =
          access.op->emitOpError("is out of bounds: point ")
          << describeShape(*point) << " lies "
          << (isBefore ? "before the start" : "past the end")
          << " of dimension " << dim << " of " << describeShape(shape);
      error.attachNote() << (isa<ReadOp>(access.op)
                                 ? "correct the map or the extents, or pad by "
                                   "reading under an scf.if"
                                 : "correct the map or the extents");
      return error;
    }
  }
  return success();
}

LogicalResult MapVerifier::verify(ReadOp read, ArrayRef<int64_t> extents,
                                  ArrayRef<int64_t> shape) const {
  Access access = getAccess(read, extents);
  if (failed(verifyForm(access, shape.size())))
    return failure();
  bool mayBeSkipped = !isa<BlockOp>(read->getParentOp());
  if (isPromised || mayBeSkipped)
    return success();
  addBox(access);
  return verifyBounds(access, shape);
}

static LogicalResult reportCollision(const Access &write, const Access &earlier,
                                     ArrayRef<int64_t> points) {
  InFlightDiagnostic error =
      write.op->emitOpError("writes one element at point ")
      << describeShape(points.take_front(write.extents.size()))
      << " and at point "
      << describeShape(points.take_back(earlier.extents.size()));
  if (write.op == earlier.op)
    error.attachNote() << "give each point an element of its own, or combine "
                          "the points with a fuse.reduce";
  else
    error.attachNote(earlier.op->getLoc())
        << "the second of those is a point of this write; give each write a "
           "part of its own";
  return error;
}

/// Symbols that move all points alike do not keep them apart.
static AffineMap dropShifts(const Access &write) {
  Region *body = write.op->getParentRegion();
  auto varies = [&](Value symbol) { return symbol.getParentRegion() == body; };
  if (llvm::any_of(cast<WriteOp>(write.op).getSymbols(), varies) ||
      !llvm::all_of(write.map.getResults(),
                    std::mem_fn(&AffineExpr::isPureAffine)))
    return write.map;
  SmallVector<AffineExpr> zeros(
      write.map.getNumSymbols(),
      getAffineConstantExpr(0, write.op->getContext()));
  return write.map.replaceDimsAndSymbols({}, zeros, write.map.getNumDims(), 0);
}

static LogicalResult verifyPointsDiffer(const Access &write) {
  AffineMap map = dropShifts(write);
  if (map.isPermutation())
    return success();
  for (unsigned dim : llvm::seq(map.getNumDims())) {
    Search search;
    SmallVector<AffineExpr> a = search.addPoint(write, /*assumed=*/2);
    SmallVector<AffineExpr> b = search.addPoint(write, /*assumed=*/2);
    search.requireEqual(getElement(map, a), getElement(map, b));
    search.require(b[dim] - a[dim] - 1);
    if (std::optional<SmallVector<int64_t>> points = search.find())
      return reportCollision(write, write, *points);
  }
  return success();
}

static LogicalResult verifyApart(const Access &write, const Access &earlier) {
  for (auto [a, b] : llvm::zip_equal(write.box, earlier.box))
    if (a.second < b.first || b.second < a.first)
      return success();
  Search search;
  SmallVector<AffineExpr> a = search.addPoint(write, /*assumed=*/1);
  SmallVector<AffineExpr> b = search.addPoint(earlier, /*assumed=*/1);
  search.requireEqual(getElement(write.map, a), getElement(earlier.map, b));
  std::optional<SmallVector<int64_t>> points = search.find();
  return points ? reportCollision(write, earlier, *points) : success();
}

/// Refuses static strides that give two elements one address.
static LogicalResult verifyStrides(WriteOp write, MemRefType buffer) {
  ArrayRef<int64_t> shape = buffer.getShape();
  SmallVector<int64_t> strides = buffer.getStridesAndOffset().first;
  auto moves = [&](size_t dim) {
    return ShapedType::isStatic(strides[dim]) && shape[dim] > 1;
  };
  auto reaches = [&](size_t dim, size_t other) {
    if (dim == other || strides[dim] == 0)
      return strides[dim] == 0;
    return strides[other] % strides[dim] == 0 &&
           std::abs(strides[other] / strides[dim]) < shape[dim];
  };
  for (size_t dim : llvm::seq(shape.size())) {
    for (size_t other : llvm::seq(shape.size())) {
      if (!moves(dim) || !moves(other) || !reaches(dim, other))
        continue;
      InFlightDiagnostic error = write.emitOpError("writes a ")
                                 << buffer << ", whose elements overlap";
      error.attachNote() << "only an input can be a broadcast or a window";
      return error;
    }
  }
  return success();
}

LogicalResult MapVerifier::verify(WriteOp write, ArrayRef<int64_t> extents,
                                  MemRefType buffer) {
  if (!buffer.getLayout().isIdentity() && failed(verifyStrides(write, buffer)))
    return failure();
  if (!write.getMap())
    return success();
  Access access = getAccess(write, extents);
  if (failed(verifyForm(access, buffer.getRank())))
    return failure();
  if (isPromised)
    return success();
  addBox(access);
  if (failed(verifyBounds(access, buffer.getShape())) ||
      failed(verifyPointsDiffer(access)))
    return failure();
  SmallVector<Access, 1> &others = writes[withoutHint(write.getDest())];
  for (const Access &earlier : others)
    if (failed(verifyApart(access, earlier)))
      return failure();
  others.push_back(access);
  return success();
}
