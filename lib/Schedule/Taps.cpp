//===- Taps.cpp - Factors that are windows over an image ------------------===//

#include "Taps.h"

#include "fuse-mlir/Analysis/TraceCost.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

/// Whether lanes along the pixels take at least every other element.
static bool readsNeighbours(const Trace &trace, const TraceNode &load) {
  int64_t bytes = getStorageBytes(load.as<traced::Access>()->element);
  return measureStride(trace, load, trace.getInnerAxis()) <= 2 &&
         measureGrain(trace, load).alongInner <= double(4 * bytes);
}

/// Whether the address of `load` jumps after every `period` steps of the depth.
static bool hasPeriod(const Trace &trace, const TraceNode &load,
                      int64_t period) {
  return load.as<traced::Access>()->address.findAtom(
      [&](const IndexAtom *atom) {
        return atom->source == trace.getOuterAxis().vector &&
               atom->divisor.is(period);
      });
}

int64_t fuse::chooseTaps(const Trace &trace, int64_t unit, int64_t mostDepth) {
  constexpr int64_t mostTaps = 9;
  // In instructions, for each element and for each vector of taps.
  constexpr double elementCost = 6, vectorCost = 24;

  auto images =
      llvm::filter_to_vector(trace.getLiveNodes(), [&](TraceNode *node) {
        return node->isLoad() && node->variables.hasAny(trace.getOuterAxis()) &&
               node->variables.hasAny(trace.getInnerAxis());
      });
  if (!llvm::all_of(images, [&](TraceNode *load) {
        return readsNeighbours(trace, *load);
      }))
    return 1;

  double depth = trace.getModel().estimate(trace.getOuterAxis().extent);
  auto price = [&](int64_t taps) {
    auto tile = double(std::lcm(unit, taps));
    return std::ceil(depth / tile) * tile *
           (elementCost + vectorCost / double(taps));
  };
  int64_t best = 1;
  for (int64_t taps = 2; taps <= mostTaps; ++taps)
    if (std::lcm(unit, taps) <= mostDepth && price(taps) < price(best) &&
        llvm::any_of(images, [&](TraceNode *load) {
          return hasPeriod(trace, *load, taps);
        }))
      best = taps;
  return best;
}

double fuse::countRegistersPerTap(const Trace &trace) {
  auto hasDynamicStrides = [&](TraceNode *node) {
    const auto *access = node->as<traced::Access>();
    return access && access->address.anySymbol([&](const IndexAtom *symbol) {
      return trace.getModel().getSource(symbol);
    });
  };
  // Each row of a window then has an offset of its own.
  if (llvm::any_of(trace.getLiveNodes(), hasDynamicStrides))
    return 1 + double(trace.getWalk().indexBits) / 32;
  // Bytes come back from shared memory one to a register.
  return getStorageBytes(trace.getFactor()->getType()) == 1 ? 2 : 1;
}
