//===- TraceIndices.cpp - Index arithmetic of a trace, and its bounds -----===//

#include "fuse-mlir/Analysis/Trace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::fuse;

IndexExpr Trace::getSymbolFor(TraceNode *data) {
  IndexExpr &symbol = dataSymbols[data];
  if (!symbol) {
    symbol = model.getAlgebra().unknown();
    dataNodes[symbol.getAtom()] = symbolNodes[symbol.getAtom()] = data;
  }
  return symbol;
}

VariableSet Trace::getVariables(IndexExpr expr) const {
  VariableSet variables;
  expr.anySymbol([&](const IndexAtom *symbol) {
    if (TraceNode *node = symbolNodes.lookup(symbol))
      variables |= node->variables;
    return false;
  });
  return variables;
}

bool Trace::hasData(IndexExpr expr) const {
  return expr.anySymbol(
      [&](const IndexAtom *symbol) { return dataNodes.contains(symbol); });
}

IndexExpr Trace::getExpr(const TraceNode *node) const {
  for (auto [key, known] : lowered)
    if (known == node)
      return key.first;
  return {};
}

TraceNode *Trace::lower(const IndexAtom *atom, IntegerType type) {
  if (!atom->isDigit()) {
    TraceNode *&node = symbolNodes[atom];
    if (!node)
      node = add(traced::Size{atom}, indexType, {});
    return convert(node, type);
  }

  // Sums and products of data may wrap harmlessly, but not a dividend.
  IntegerType exact = hasData(model.getAlgebra().atom(atom))
                          ? IntegerType::get(type.getContext(), 64)
                          : type;
  auto lowerDivisor = [&](IndexExpr divisor) {
    // A size of zero leaves no point in bounds, but the division still runs.
    TraceNode *node = lower(divisor, exact);
    return divisor.getConstant()
               ? node
               : apply<arith::MaxSIOp>(
                     exact, {node, constant(IntegerAttr::get(exact, 1))});
  };
  bool isUnsigned = atom->source.isNonNegative();
  TraceNode *value = lower(atom->source, exact);
  if (int64_t known = atom->divisor.getConstant().value_or(0);
      !isUnsigned && known > 1 && llvm::isPowerOf2_64(known) &&
      known <= max32BitIndex) {
    // LLVM does not see a shift in what `floordivsi` expands to.
    value = apply<arith::ShRSIOp>(
        exact,
        {value, constant(IntegerAttr::get(exact, llvm::Log2_64(known)))});
  } else if (!atom->divisor.is(1)) {
    TraceNode *divisor = lowerDivisor(atom->divisor);
    value = isUnsigned ? apply<arith::DivUIOp>(exact, {value, divisor})
                       : apply<arith::FloorDivSIOp>(exact, {value, divisor});
  }
  if (!atom->modulus)
    return convert(value, type);
  TraceNode *modulus = lowerDivisor(atom->modulus);
  if (isUnsigned ||
      llvm::isPowerOf2_64(atom->modulus.getConstant().value_or(0)))
    return convert(apply<arith::RemUIOp>(exact, {value, modulus}), type);
  TraceNode *whole = apply<arith::MulIOp>(
      exact, {apply<arith::FloorDivSIOp>(exact, {value, modulus}), modulus});
  return convert(apply<arith::SubIOp>(exact, {value, whole}), type);
}

/// Combines the values that vary least first, so that the early steps are done
/// on scalars and small tiles.
static void sortByVariation(SmallVectorImpl<TraceNode *> &values) {
  llvm::sort(values, [](TraceNode *a, TraceNode *b) {
    return std::pair(a->variables.size(), a->id) <
           std::pair(b->variables.size(), b->id);
  });
}

TraceNode *Trace::lower(const IndexTerm &term, IntegerType type,
                        ArrayRef<NamedAttribute> flags) {
  auto factors = llvm::map_to_vector(
      term.atoms, [&](const IndexAtom *atom) { return lower(atom, type); });
  if (term.coefficient != 1 || factors.empty())
    factors.push_back(constant(IntegerAttr::get(
        type, APInt(64, term.coefficient).sextOrTrunc(type.getWidth()))));
  sortByVariation(factors);
  TraceNode *product = factors.front();
  for (TraceNode *factor : llvm::drop_begin(factors))
    product = apply<arith::MulIOp>(type, {product, factor}, flags);
  return product;
}

TraceNode *Trace::lower(IndexExpr expr, IntegerType type) {
  TraceNode *&known = lowered[{expr, type.getWidth()}];
  if (known)
    return known;
  // Without `nsw`, LLVM cannot fold constants into an access's offset. It holds
  // by getIndexBounds at 32 bits, and at 64 for all that is made of sizes.
  bool mayWrap = expr.anySymbol([&](const IndexAtom *symbol) {
    return !symbol->nonNegative &&
           (type.getWidth() == 64 || dataNodes.contains(symbol));
  });
  NamedAttribute flags(
      "overflowFlags",
      arith::IntegerOverflowFlagsAttr::get(
          type.getContext(), mayWrap ? arith::IntegerOverflowFlags::none
                                     : arith::IntegerOverflowFlags::nsw));
  auto terms = llvm::map_to_vector(expr.getTerms(), [&](const IndexTerm &term) {
    return lower(term, type, flags);
  });
  if (terms.empty())
    return known = constant(IntegerAttr::get(type, 0));
  sortByVariation(terms);
  TraceNode *total = terms.front();
  for (TraceNode *term : llvm::drop_begin(terms))
    total = apply<arith::AddIOp>(type, {total, term}, flags);
  return known = total;
}

/// An expression of sizes that `|expr|` does not exceed at points in bounds, if
/// each size stands for its own magnitude.
static IndexExpr getMagnitude(IndexExpr expr, KernelModel &model) {
  IndexAlgebra &algebra = model.getAlgebra();
  auto getAtomMagnitude = [&](const IndexAtom *atom) {
    if (atom->isBroadcastStep())
      return atom->source;
    if (atom->bound)
      return getMagnitude(atom->bound, model);
    if (!atom->isDigit())
      return algebra.atom(atom);
    IndexExpr source = getMagnitude(atom->source, model);
    // The one rounds up, and keeps the product of the other factors in view.
    return atom->divisor.isNonNegative() &&
                   !atom->divisor.anySymbol([&](const IndexAtom *symbol) {
                     return !model.getSource(symbol);
                   })
               ? source.floorDiv(atom->divisor) + 1
               : source;
  };
  IndexExpr total = algebra.constant(0);
  for (const IndexTerm &term : expr.getTerms()) {
    IndexExpr product =
        algebra.constant(std::abs(std::max(term.coefficient, -INT64_MAX)));
    for (const IndexAtom *atom : term.atoms)
      product = product * getAtomMagnitude(atom);
    total = total + product;
  }
  return total;
}

SmallVector<IndexExpr> Trace::getIndexBounds() const {
  DenseSet<TraceNode *> isLive(live.begin(), live.end());
  SmallVector<IndexExpr> bounds;
  auto addBound = [&](IndexExpr expr) {
    IndexExpr bound = getMagnitude(expr, model);
    if (llvm::any_of(bounds, [&](IndexExpr other) {
          return (other - bound).isNonNegative();
        }))
      return;
    llvm::erase_if(bounds, [&](IndexExpr other) {
      return (bound - other).isNonNegative();
    });
    bounds.push_back(bound);
  };
  for (auto [key, node] : lowered)
    if (isLive.contains(node) && !hasData(key.first))
      addBound(key.first);
  for (const TraceAxis &axis : axes)
    addBound(axis.extent);
  // An address made from data is right modulo 2^32, so its buffer has to fit.
  for (TraceNode *node : live)
    if (const auto *access = node->as<traced::Access>();
        access && hasData(access->address))
      for (const KernelModel::Buffer &buffer =
               model.getBuffers()[access->buffer];
           auto [size, stride] : llvm::zip(buffer.shape, buffer.strides))
        addBound(assume(size * stride * buffer.shape.size()));
  return bounds;
}
