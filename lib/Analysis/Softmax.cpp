//===- Softmax.cpp - Weights that can be computed online ------------------===//

#include "fuse-mlir/Analysis/Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fuse;
using Kind = vector::CombiningKind;

static bool isMinusInfinity(const TraceNode &node) {
  auto constant = dyn_cast_if_present<FloatAttr>(node.getConstant());
  return constant && constant.getValue().isNegInfinity();
}

static bool isConversion(const TraceNode &node) {
  return node.is<arith::ExtFOp, arith::TruncFOp>();
}

namespace {
enum Fact : uint8_t { Unknown, False, True, Zero, MinusInfinity };
} // namespace

/// What `wanted` is wherever `condition` is `value`.
static Fact infer(const Trace &trace, const TraceNode *wanted,
                  const TraceNode *condition, bool value) {
  DenseMap<const TraceNode *, Fact> facts;
  auto getFact = [&](const TraceNode &node) {
    if (&node == condition)
      return value ? True : False;
    if (auto flag = dyn_cast_if_present<BoolAttr>(node.getConstant()))
      return flag.getValue() ? True : False;
    auto of = llvm::map_to_vector(
        node.operands, [&](TraceNode *used) { return facts.lookup(used); });
    if (node.is<arith::SelectOp>())
      return of[0] == True                      ? of[1]
             : of[0] == False || of[1] == of[2] ? of[2]
                                                : Unknown;
    if (node.is<arith::AndIOp, arith::OrIOp>()) {
      Fact decisive = node.is<arith::AndIOp>() ? False : True;
      return llvm::is_contained(of, decisive) ? decisive
             : of[0] == of[1]                 ? of[0]
                                              : Unknown;
    }
    if (node.is<arith::XOrIOp>() && !llvm::is_contained(of, Unknown))
      return of[0] == of[1] ? False : True;
    if (node.isZero() || (isConversion(node) && of[0] == Zero))
      return Zero;
    bool scales = false;
    if (node.is<arith::MulFOp, arith::DivFOp>())
      if (auto by =
              dyn_cast_if_present<FloatAttr>(node.operands[1]->getConstant()))
        scales = by.getValue().isFiniteNonZero() && !by.getValue().isNegative();
    bool keeps = scales || isConversion(node) || node.is<arith::AddFOp>();
    return isMinusInfinity(node) ||
                   (keeps && llvm::is_contained(of, MinusInfinity))
               ? MinusInfinity
               : Unknown;
  };
  for (TraceNode *node : trace.getLiveNodes())
    facts[node] = getFact(*node);
  return facts[wanted];
}

//===----------------------------------------------------------------------===//
// The softmax
//===----------------------------------------------------------------------===//

/// Whether `node` is `exp(score - maximum)` for the maximum at `site`.
static bool isExponentialOf(const TraceNode &node, const ReductionSite &site) {
  if (!node.is<math::ExpOp>() || !node.operands[0]->is<arith::SubFOp>() ||
      node.operands[0]->operands[0] != site.term)
    return false;
  // StableHLO's frontends take the maximum with -inf once more.
  const TraceNode *shift = node.operands[0]->operands[1];
  if (shift->is<arith::MaximumFOp>())
    for (unsigned side : {0, 1})
      if (isMinusInfinity(*shift->operands[side]))
        return shift->operands[1 - side] == site.node;
  return shift == site.node;
}

static bool isSumOf(const ReductionSite &sum, const ReductionSite &maximum) {
  const TraceNode *term = sum.term;
  while (isConversion(*term))
    term = term->operands[0];
  return sum.kind == Kind::ADD && sum.init->isZero() && !sum.condition &&
         sum.axis == maximum.axis && isExponentialOf(*term, maximum);
}

/// What the reduction at `site` gives if any score is above -inf, provided that
/// it tests just that, as PyTorch's attention does.
static std::optional<bool> matchGuard(const ReductionSite &site,
                                      const ReductionSite &maximum) {
  using Predicate = arith::CmpFPredicate;
  const TraceNode *test = site.term;
  bool isNegated = false;
  for (; test->is<arith::XOrIOp>() && test->operands[1]->getConstant();
       test = test->operands[0])
    isNegated ^= !test->operands[1]->isZero();
  if (!test->is<arith::CmpFOp>() || !isMinusInfinity(*test->operands[1]) ||
      site.axis != maximum.axis || site.condition || !site.init->getConstant())
    return std::nullopt;
  // torch-mlir compares with a scalar in f64.
  const TraceNode *tested = test->operands[0];
  while (tested != maximum.term && tested->is<arith::ExtFOp>())
    tested = tested->operands[0];
  if (tested != maximum.term)
    return std::nullopt;
  Predicate predicate =
      test->as<traced::Apply>()
          ->attributes.getAs<arith::CmpFPredicateAttr>("predicate")
          .getValue();
  bool whenAny = (predicate == Predicate::UNE) != isNegated;
  if ((predicate != Predicate::UNE && predicate != Predicate::OEQ) ||
      site.kind != (whenAny ? Kind::OR : Kind::AND) ||
      site.init->isZero() != whenAny)
    return std::nullopt;
  return whenAny;
}

/// What `node` lets through if it otherwise selects zero, as dropout does.
static TraceNode *findKeptArm(const TraceNode &node) {
  for (unsigned arm : {1, 2})
    if (node.is<arith::SelectOp>() && node.operands[arm]->isZero())
      return node.operands[3 - arm];
  return nullptr;
}

/// Whether the weights are proportional to the exponential and, if there is a
/// sum, inversely so to that, and depend on the reductions in no other way.
static bool isProportional(const Trace &trace, const Softmax &softmax) {
  using Powers = std::pair<int64_t, int64_t>;
  DenseMap<const TraceNode *, Powers> known;
  auto getPowers = [&](const TraceNode &node) -> std::optional<Powers> {
    if (node.stage == 0 || &node == softmax.guard)
      return Powers(0, 0);
    if (&node == softmax.exponential || &node == softmax.sum)
      return &node == softmax.sum ? Powers(0, 1) : Powers(1, 0);
    if (node.operands.empty() ||
        !llvm::all_of(node.operands,
                      [&](TraceNode *used) { return known.contains(used); }))
      return std::nullopt;
    Powers first = known[node.operands.front()];
    Powers last = known[node.operands.back()];
    if (isConversion(node) || node.is<arith::XOrIOp>())
      return first;
    if (node.is<arith::MulFOp, arith::DivFOp>()) {
      int64_t sign = node.is<arith::MulFOp>() ? 1 : -1;
      Powers both(first.first + sign * last.first,
                  first.second + sign * last.second);
      return std::abs(both.first) <= 1 && std::abs(both.second) <= 1
                 ? std::optional(both)
                 : std::nullopt;
    }
    if (TraceNode *kept = findKeptArm(node))
      return known[kept];
    return std::nullopt;
  };
  for (TraceNode *node : trace.getLiveNodes())
    if (std::optional<Powers> powers = getPowers(*node))
      known[node] = *powers;
  return known.lookup(trace.getFactor()) == Powers(1, softmax.sum ? -1 : 0);
}

/// Follows proportional `weight` back until it meets the softmax's statistics.
static void findDrops(const TraceNode &weight, Softmax &softmax) {
  ArrayRef<TraceNode *> operands = weight.operands;
  if (TraceNode *kept = findKeptArm(weight)) {
    if (operands[0]->stage == 0)
      softmax.drops.emplace_back(operands[0], kept == operands[2]);
    return findDrops(*kept, softmax);
  }
  if (isConversion(weight) ||
      (weight.is<arith::MulFOp, arith::DivFOp>() && operands[1]->stage == 0))
    findDrops(*operands[0], softmax);
  else if (weight.is<arith::MulFOp>() && operands[0]->stage == 0)
    findDrops(*operands[1], softmax);
}

std::optional<Softmax> mlir::fuse::matchSoftmax(const Trace &trace) {
  SmallVector<ReductionSite> sites = trace.getLiveSites();
  auto isGiven = [](const ReductionSite &site) {
    return site.node->as<traced::Given>() != nullptr;
  };
  if (llvm::count_if(sites, isGiven) != 1)
    return std::nullopt;
  TraceNode *product = llvm::find_if(sites, isGiven)->node;
  llvm::erase_if(sites, isGiven);
  auto *found = llvm::find_if(sites, [](const ReductionSite &site) {
    return site.node->getType().isInteger(1);
  });
  std::optional<ReductionSite> guard;
  if (found != sites.end()) {
    guard = *found;
    sites.erase(found);
  }
  if (sites.empty() || sites.size() > 2)
    return std::nullopt;

  const ReductionSite &maximum = sites.front();
  if ((maximum.kind != Kind::MAXIMUMF && maximum.kind != Kind::MAXNUMF) ||
      maximum.axis != &trace.getInnerAxis() || maximum.condition ||
      maximum.term->stage != 0 || !maximum.init->getConstant() ||
      (sites.size() == 2 && !isSumOf(sites.back(), maximum)))
    return std::nullopt;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!isExponentialOf(*node, maximum))
      continue;
    Softmax softmax{product, maximum.term,
                    maximum, node->operands[0]->operands[1],
                    node,    sites.size() == 2 ? sites.back().node : nullptr};
    if (guard) {
      std::optional<bool> whenAny = matchGuard(*guard, maximum);
      if (!whenAny ||
          infer(trace, trace.getFactor(), guard->node, !*whenAny) != Zero)
        return std::nullopt;
      softmax.guard = guard->node;
      softmax.whenAny = *whenAny;
    }
    if (!isProportional(trace, softmax))
      continue;
    findDrops(*trace.getFactor(), softmax);
    return softmax;
  }
  return std::nullopt;
}

TraceNode *mlir::fuse::findSumOfExponentials(const Trace &trace,
                                             const TraceNode *maximum) {
  SmallVector<ReductionSite> sites = trace.getLiveSites();
  for (const ReductionSite &site : sites)
    if (site.node == maximum &&
        (site.kind == Kind::MAXIMUMF || site.kind == Kind::MAXNUMF))
      for (const ReductionSite &sum : sites)
        if (isSumOf(sum, site) &&
            sum.node->getType().getIntOrFloatBitWidth() >=
                site.term->getType().getIntOrFloatBitWidth())
          return sum.node;
  return nullptr;
}

/// The site's point with the reduced dimensions at zero.
static IndexList getResultPoint(const ReductionSite &site) {
  return llvm::map_to_vector<4>(site.point, [&](IndexExpr coordinate) {
    return coordinate.substitute([&](const IndexAtom *symbol) {
      return symbol == site.axis->vector.getAtom()
                 ? coordinate.getAlgebra().constant(0)
                 : IndexExpr();
    });
  });
}

bool mlir::fuse::areStatisticsOf(const Trace &trace, const Softmax &softmax,
                                 ArrayRef<ReductionSite> sites) {
  auto isMaximum = [&](const ReductionSite &site) {
    return site.step == softmax.maximum.step &&
           getResultPoint(site) == getResultPoint(softmax.maximum);
  };
  return llvm::all_of(sites, [&](const ReductionSite &site) {
    return isMaximum(site) ||
           llvm::any_of(trace.getSites(), [&](const ReductionSite &maximum) {
             return isMaximum(maximum) && isSumOf(site, maximum);
           });
  });
}

//===----------------------------------------------------------------------===//
// Hidden keys
//===----------------------------------------------------------------------===//

/// The value of `node` in terms of coordinates, or null. Frontends count in
/// i32 as well, which is exact wherever the walk's own indices fit that.
static IndexExpr getCoordinate(const Trace &trace, const TraceNode &node,
                               unsigned depth = 4) {
  Type type = node.getType();
  if (!type.isIndex() &&
      type.getIntOrFloatBitWidth() < trace.getWalk().indexBits)
    return {};
  if (IndexExpr expr = trace.getExpr(&node))
    return trace.hasData(expr) ? IndexExpr() : expr;
  if (node.is<arith::IndexCastOp, arith::ExtSIOp>())
    return getCoordinate(trace, *node.operands[0], depth);
  if (depth == 0 || !node.is<arith::AddIOp>())
    return {};
  auto offset =
      dyn_cast_if_present<IntegerAttr>(node.operands[1]->getConstant());
  IndexExpr base = getCoordinate(trace, *node.operands[0], depth - 1);
  return base && offset && llvm::isInt<16>(offset.getInt())
             ? base + offset.getInt()
             : IndexExpr();
}

/// An expression that is negative just where `node` is true, or null.
static IndexExpr getExcess(const Trace &trace, const TraceNode &node) {
  using Predicate = arith::CmpIPredicate;
  if (!node.is<arith::CmpIOp>())
    return {};
  IndexExpr lhs = getCoordinate(trace, *node.operands[0]);
  IndexExpr rhs = getCoordinate(trace, *node.operands[1]);
  if (!lhs || !rhs)
    return {};
  Predicate predicate =
      node.as<traced::Apply>()
          ->attributes.getAs<arith::CmpIPredicateAttr>("predicate")
          .getValue();
  auto is = [&](Predicate ifSigned, Predicate ifUnsigned) {
    return predicate == ifSigned ||
           (predicate == ifUnsigned && lhs.isNonNegative() &&
            rhs.isNonNegative());
  };
  if (is(Predicate::slt, Predicate::ult))
    return lhs - rhs;
  if (is(Predicate::sle, Predicate::ule))
    return lhs - rhs - 1;
  if (is(Predicate::sgt, Predicate::ugt))
    return rhs - lhs;
  return is(Predicate::sge, Predicate::uge) ? rhs - lhs - 1 : IndexExpr();
}

/// Takes the multiple of `symbol` out of `expr`, and returns its coefficient.
static int64_t extractTerm(IndexExpr &expr, IndexExpr symbol) {
  for (const IndexTerm &term : expr.getTerms()) {
    if (term.atoms.size() == 1 && term.atoms[0] == symbol.getAtom()) {
      expr = expr - symbol * term.coefficient;
      return term.coefficient;
    }
  }
  return 0;
}

std::optional<KeyLimit> mlir::fuse::findKeyLimit(const Trace &trace,
                                                 const Softmax &softmax) {
  IndexExpr row = trace.getOuterAxis().vector;
  const TraceAxis &keys = trace.getInnerAxis();
  for (TraceNode *node : trace.getLiveNodes()) {
    IndexExpr excess = getExcess(trace, *node);
    for (bool visibleValue : {true, false}) {
      if (!excess ||
          infer(trace, softmax.score, node, !visibleValue) != MinusInfinity)
        continue;
      // A hidden key that is not dropped decides whether a masked row is NaN.
      auto dropsHidden = [&](std::pair<TraceNode *, bool> drop) {
        return infer(trace, drop.first, node, !visibleValue) ==
               (drop.second ? True : False);
      };
      if (!softmax.drops.empty() && llvm::none_of(softmax.drops, dropsHidden))
        continue;
      IndexExpr rest = visibleValue ? excess : (excess + 1) * -1;
      int64_t perRow = extractTerm(rest, row);
      int64_t perVector = extractTerm(rest, keys.vector);
      int64_t perLane = extractTerm(rest, keys.lane);
      if (perVector > 0 && !rest.dependsOn(row) &&
          !rest.dependsOn(keys.vector) && !rest.dependsOn(keys.lane))
        return KeyLimit{node, visibleValue, rest, perRow, perVector, perLane};
    }
  }
  return std::nullopt;
}
