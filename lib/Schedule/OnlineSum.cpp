//===- OnlineSum.cpp - A sum of exponentials, in its maximum's loop -------===//

#include "OnlineSum.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr double infinity = std::numeric_limits<double>::infinity();

Value OnlineSum::exponentiate(Value value, Value shift) {
  return builder.apply<math::ExpOp>(
      type, builder.apply<arith::SubFOp>(type, {value, shift}));
}

/// `maxnumf` starts from NaN. A NaN element spoils the sum by itself.
Value OnlineSum::widenMaxima(Value maxima) {
  return builder.apply<arith::MaxNumFOp>(
      type, {builder.convert(maxima, type), real(-infinity)});
}

Value OnlineSum::rebase(Value sums, Value own, Value common) {
  return builder.apply<arith::MulFOp>(
      type,
      {sums, exponentiate(widenMaxima(own), builder.convert(common, type))});
}

Value OnlineSum::step(Value sums, Value before, Value after, Value elements,
                      Value mask, std::optional<unsigned> laneDim) {
  after = widenMaxima(after);
  // A thread that has seen only -inf has a sum of 0 rather than NaN.
  Value shift =
      builder.select(builder.isEqual(after, real(-infinity)), real(0), after);
  Value terms = exponentiate(
      builder.select(mask, builder.convert(elements, type), real(-infinity)),
      shift);
  if (laneDim)
    terms = builder.reduce(vector::CombiningKind::ADD, terms, *laneDim);
  return builder.apply<arith::AddFOp>(type,
                                      {rebase(sums, before, shift), terms});
}
