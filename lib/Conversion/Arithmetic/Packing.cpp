//===- Packing.cpp - Compare 16-bit floats two at a time ------------------===//
//
// Extension keeps order, so max(ext a, ext b) is ext(max(a, b)). Applied along
// a reduction, this halves the instructions of a row maximum.
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::fuse::arithmetic {

namespace {
/// Element `index` of the extension of `pair`.
struct ExtendedHalf {
  Value pair;
  int64_t index;
};
} // namespace

static std::optional<ExtendedHalf> matchExtendedHalf(Value value) {
  auto element = value.getDefiningOp<vector::ExtractOp>();
  auto extension =
      element ? element.getSource().getDefiningOp<arith::ExtFOp>() : nullptr;
  if (!extension || element.hasDynamicPosition() || !value.getType().isF32() ||
      cast<VectorType>(extension.getType()).getShape() != ArrayRef<int64_t>{2})
    return std::nullopt;
  return ExtendedHalf{extension.getIn(), element.getStaticPosition().front()};
}

/// Each half makes its own copy of the packed op, and LLVM merges the two.
template <typename Op>
static Value compareInPairs(ImplicitLocOpBuilder &b, Op op, const Policy &) {
  std::optional<ExtendedHalf> lhs = matchExtendedHalf(op.getLhs());
  std::optional<ExtendedHalf> rhs = matchExtendedHalf(op.getRhs());
  if (!lhs || !rhs || lhs->index != rhs->index ||
      lhs->pair.getType() != rhs->pair.getType())
    return nullptr;
  Value pair = Op::create(b, lhs->pair, rhs->pair);
  Value wide = arith::ExtFOp::create(b, VectorType::get(2, op.getType()), pair);
  return vector::ExtractOp::create(b, wide, lhs->index);
}

void populatePackingPatterns(RewritePatternSet &patterns,
                             const Policy &policy) {
  addRewrite(patterns, policy, compareInPairs<arith::MaximumFOp>);
  addRewrite(patterns, policy, compareInPairs<arith::MaxNumFOp>);
  addRewrite(patterns, policy, compareInPairs<arith::MinimumFOp>);
  addRewrite(patterns, policy, compareInPairs<arith::MinNumFOp>);
}

} // namespace mlir::fuse::arithmetic
