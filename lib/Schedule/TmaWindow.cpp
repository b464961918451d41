//===- TmaWindow.cpp - Accesses that TMA can make -------------------------===//

#include "TmaWindow.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::fuse;

SetVector<TraceNode *> fuse::getConjuncts(TraceNode *mask) {
  if (!mask->is<arith::SelectOp>() || !mask->operands[2]->isZero())
    return {llvm::from_range, ArrayRef(mask)};
  SetVector<TraceNode *> conjuncts = getConjuncts(mask->operands[0]);
  conjuncts.set_union(getConjuncts(mask->operands[1]));
  return conjuncts;
}

static bool masksOnlyEdges(TraceNode *mask) {
  return llvm::all_of(getConjuncts(mask), [](TraceNode *condition) {
    return condition->as<traced::InBounds>();
  });
}

IndexList TmaWindow::getBroadcastStrides() const {
  return llvm::filter_to_vector<4>(strides, [](IndexExpr stride) {
    return stride.findAtom(std::mem_fn(&IndexAtom::isBroadcastStep));
  });
}

std::optional<TmaWindow> fuse::findTmaWindow(const Trace &trace,
                                             TraceNode *node) {
  KernelModel &model = trace.getModel();
  IndexAlgebra &algebra = model.getAlgebra();
  const TraceAxis &outer = trace.getOuterAxis();
  const TraceAxis &inner = trace.getInnerAxis();
  const auto *access = node->as<traced::Access>();
  if (!access || access->run != &inner || access->repeat != 1 ||
      !masksOnlyEdges(node->mask) || access->element.isInteger(1))
    return std::nullopt;
  auto isSize = [&](IndexExpr expr) {
    return !expr.anySymbol(
        [&](const IndexAtom *symbol) { return !model.getSource(symbol); });
  };

  // Each term is a stride times at most one coordinate.
  IndexExpr offset = trace.assume(model.getBuffers()[access->buffer].offset);
  llvm::MapVector<const IndexAtom *, IndexExpr> strides;
  for (IndexTerm term : (access->address - inner.position).getTerms()) {
    auto *moving = llvm::find_if_not(term.atoms, [&](const IndexAtom *atom) {
      return isSize(algebra.atom(atom));
    });
    IndexExpr &total = moving == term.atoms.end() ? offset : strides[*moving];
    if (moving != term.atoms.end())
      term.atoms.erase(moving);
    total = total ? total + algebra.sum({term}) : algebra.sum({term});
  }

  TmaWindow window{node, offset, {}, {}, {}};
  IndexExpr rowStride = strides.lookup(outer.vector.getAtom());
  strides.erase(outer.vector.getAtom());
  for (auto [atom, stride] : strides) {
    IndexExpr coordinate = algebra.atom(atom);
    if (!atom->bound || !isSize(atom->bound) || !atom->nonNegative ||
        coordinate.anySymbol([&](const IndexAtom *symbol) {
          return symbol != trace.getBatch().getAtom() &&
                 !model.getSource(symbol);
        }))
      return std::nullopt;
    window.leading.push_back(coordinate);
    window.sizes.push_back(atom->bound);
    window.strides.push_back(stride);
  }
  window.strides.push_back(rowStride);

  constexpr size_t maxRank = 5;
  auto isAligned = [&](IndexExpr distance) {
    return distance && isSize(distance) && distance.isNonNegative() &&
           distance.isMultipleOf(bufferAlignment /
                                 getStorageBytes(access->element));
  };
  if (window.strides.size() >= maxRank || !isAligned(offset) ||
      !llvm::all_of(window.strides, isAligned))
    return std::nullopt;
  // The variant without TMA is the one with 64-bit indices.
  if (model.getKernel().getIndexBits() && !window.getBroadcastStrides().empty())
    return std::nullopt;
  window.sizes.append({outer.extent, inner.extent});
  window.strides.push_back(algebra.constant(1));
  return window;
}
