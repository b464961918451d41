//===- ProductWidths.cpp - Vectors for the matrices of a product ----------===//

#include "ProductPlanner.h"

#include "WalkChoice.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
using Multiples = decltype(Walk::multiples);

class WidthChooser {
public:
  WidthChooser(KernelModel &model, const ProductKernel &kernel);

  /// The best widths under these assumptions, and their cost.
  std::pair<ProductChoice, double> choose(const Multiples &multiples);
  /// Every dynamic size, as a multiple of the widest vector.
  Multiples getAllMultiples() const;

private:
  struct Option {
    Walk walk;
    int64_t widest;
  };
  void addMatrix(ArrayRef<Walk> walks);

  KernelModel &model;
  IndexExpr depth;
  /// The epilogue, and then the factors.
  SmallVector<SmallVector<Option, 0>> matrices;
  SetVector<const IndexAtom *> sizes;
  int64_t widest = 1;
};
} // namespace

WidthChooser::WidthChooser(KernelModel &model, const ProductKernel &kernel)
    : model(model), depth(kernel.result.lhs.inner) {
  auto addFactor = [&](const Factor &factor) {
    if (factor.outer.is(0))
      addMatrix(kernel.getWalk(factor));
    else
      addMatrix({kernel.getWalk(factor), kernel.getWalk(factor, true)});
  };
  addMatrix(kernel.epilogue);
  if (kernel.scores)
    addMatrix(kernel.getWalk(kernel.result.lhs));
  else
    addFactor(kernel.result.lhs);
  addFactor(kernel.result.rhs);
  if (kernel.scores) {
    addFactor(kernel.scores->lhs);
    addFactor(kernel.scores->rhs);
  }
}

void WidthChooser::addMatrix(ArrayRef<Walk> walks) {
  SmallVector<Option, 0> &options = matrices.emplace_back();
  for (const Walk &walk : walks) {
    Trace trace(model, walk);
    sizes.insert_range(getSizeSymbols(trace));
    int64_t width = 1;
    for (TraceNode *node : trace.getLiveNodes()) {
      const auto *access = node->as<traced::Access>();
      if (access && node->variables.hasAny(trace.getInnerAxis()))
        width =
            std::max(width, bufferAlignment / getStorageBytes(access->element));
    }
    // Packed values need longer vectors to fill a load, but a tile's depth must
    // still hold one.
    if (walk.factor && width > 1)
      width = (trace.getFactor()->isLoad() ? 1 : 2) * bufferAlignment /
              getStorageBytes(walk.factor->type);
    // So must the shortest side of a tile.
    if (walk.factor && walk.factor->inner != depth)
      width = std::min(width, minSide);
    // With a single vector, the trace would have no variable to tile by.
    while (width > 1 && trace.getInnerAxis().extent.ceilDiv(width).is(1))
      width /= 2;
    options.push_back({walk, width});
    widest = std::max(widest, width);
  }
}

Multiples WidthChooser::getAllMultiples() const {
  Multiples multiples;
  if (widest > 1)
    for (const IndexAtom *size : sizes)
      multiples.emplace_back(size, widest);
  return multiples;
}

std::pair<ProductChoice, double>
WidthChooser::choose(const Multiples &multiples) {
  SmallVector<Walk, 0> walks;
  double total = 0;
  for (ArrayRef<Option> options : matrices) {
    double least = std::numeric_limits<double>::infinity();
    Walk &best = walks.emplace_back();
    for (const Option &option : options) {
      Walk walk = option.walk;
      walk.multiples = multiples;
      for (walk.innerWidth = option.widest; walk.innerWidth > 0;
           walk.innerWidth /= 2) {
        double cost =
            estimateCost(Trace(model, walk), Lanes::AlongInner).getWork();
        if (cost < least) {
          least = cost;
          best = walk;
        }
      }
    }
    total += std::log(std::max(least, 1.0));
  }
  return {{walks.front(), {walks.begin() + 1, walks.end()}}, total};
}

ProductChoice fuse::chooseWidths(KernelModel &model,
                                 const ProductKernel &kernel, bool mayAssume) {
  WidthChooser chooser(model, kernel);
  Multiples multiples = mayAssume ? chooser.getAllMultiples() : Multiples();
  auto [best, cost] = chooser.choose(multiples);
  // Costs are summed as logarithms, so that a small matrix counts too.
  constexpr double noise = 0.02;
  for (size_t i = 0; i < multiples.size();) {
    Multiples fewer = multiples;
    fewer.erase(fewer.begin() + i);
    if (auto [other, price] = chooser.choose(fewer); price <= cost + noise) {
      best = other;
      multiples = fewer;
    } else {
      ++i;
    }
  }
  return best;
}
