//===- Expansions.cpp - Ops that upstream gets wrong on any target --------===//

#include "fuse-mlir/Conversion/Arithmetic/Expansions.h"

#include "Real.h"

namespace mlir::fuse::arithmetic {

using arith::RoundingMode;

/// The float whose magnitude is `steps` representable values above that of `x`.
static Real stepMagnitude(Real x, int steps) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Value bits = x.getBits();
  bits =
      arith::AddIOp::create(b, bits, createInteger(b, bits.getType(), steps));
  return x.wrap(arith::BitcastOp::create(b, x.getType(), bits));
}

/// All modes follow from the nearest value, by at most one step.
Value expandRoundingMode(ImplicitLocOpBuilder &b, arith::TruncFOp op) {
  Real x(b, op.getIn());
  Real nearest = x.convertTo(op.getType());
  if (op.getRoundingmode() == RoundingMode::to_nearest_even)
    return nearest;

  Real exact = abs(x), rounded = abs(nearest.convertTo(x.getType()));
  Real smaller = stepMagnitude(nearest, -1), larger = stepMagnitude(nearest, 1);
  Real inward = select(rounded > exact, smaller, nearest);
  Real outward = select(rounded < exact, larger, nearest);
  switch (*op.getRoundingmode()) {
  case RoundingMode::upward:
    return select(x < 0, inward, outward);
  case RoundingMode::downward:
    return select(x < 0, outward, inward);
  case RoundingMode::to_nearest_away: {
    Real gapBelow = exact - rounded;
    Real gapAbove = abs(larger.convertTo(x.getType())) - exact;
    return select(gapBelow.compare(arith::CmpFPredicate::OEQ, gapAbove), larger,
                  nearest);
  }
  default:
    return inward;
  }
}

SmallVector<Value, 2> expandCarry(ImplicitLocOpBuilder &b,
                                  arith::AddUIExtendedOp op) {
  Value sum = arith::AddIOp::create(b, op.getLhs(), op.getRhs());
  Value carry =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ult, sum, op.getLhs());
  return {sum, carry};
}

} // namespace mlir::fuse::arithmetic
