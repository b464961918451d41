//===- Notes.cpp - What later passes need to know of a schedule -----------===//

#include "Notes.h"

#include "fuse-mlir/Analysis/Softmax.h"
#include "fuse-mlir/Analysis/TraceCost.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

static std::string describeProduct(const ProductPlan &plan) {
  bool isAttention = plan.kernel.scores.has_value();
  if (plan.phase == Phase::Combine)
    return isAttention ? "the chunks of attention, merged"
                       : "the chunks of a matmul, added up";
  return llvm::formatv(
      "{0} by {1}, tile {2}x{3}x{4}, {5} stages, {6}{7}-bit indices",
      isAttention ? "attention" : "matmul",
      plan.usesWarpgroups      ? "wgmma"
      : plan.usesTensorCores() ? "mma.sync"
      : plan.hasOneRow()       ? "reductions"
                               : "FMA",
      plan.tile.rows, plan.tile.columns, plan.tile.depth, plan.stages,
      plan.chunks > 1 ? std::to_string(plan.chunks) + " chunks, " : "",
      plan.factors.front().trace->getWalk().indexBits);
}

static std::string describeSchedule(Schedule schedule, const Step &step) {
  if (step.product)
    return describeProduct(*step.product);
  constexpr std::array names = {"flat elementwise",  "elementwise by rows",
                                "tiled elementwise", "row reduction",
                                "column reduction",  "one loop to a thread"};
  const Trace &trace = step.getTrace();
  const Walk &walk = trace.getWalk();
  std::string text = names[static_cast<int>(schedule)];
  if (walk.phase != Phase::Whole)
    text += walk.phase == Phase::Partial ? ", first half" : ", second half";
  const TraceAxis &outer = trace.getOuterAxis();
  text += llvm::formatv(", tile {0}",
                        walk.strips
                            ? Strips::countColumns(outer.width)
                            : step.getTiling()[outer].vectors * outer.width);
  llvm::ListSeparator separator(" and ");
  for (const TraceAxis *axis : getTiledAxes(trace))
    text += llvm::formatv("{0}x{1}{2}", StringRef(separator),
                          step.getTiling()[*axis].vectors *
                              (axis->hasClasses ? outer.width : axis->width),
                          step.getTiling()[*axis].isLooped ? " in a loop" : "");
  if (walk.stack)
    text += llvm::formatv(", stacks of {0}", walk.stack->height);
  return text + llvm::formatv(", vectors of {0}{1}, {2}-bit indices",
                              walk.outerStride > 1
                                  ? walk.innerWidth
                                  : std::max(walk.outerWidth, walk.innerWidth),
                              walk.isShifted() ? " at aligned addresses" : "",
                              walk.indexBits)
                    .str();
}

static std::string describeConditions(KernelModel &model,
                                      ArrayRef<Condition> conditions) {
  SmallVector<std::string> parts;
  for (auto [value, kind, limit] : conditions)
    if (kind != Condition::Kind::FitsIndex)
      parts.push_back(
          llvm::formatv(kind == Condition::Kind::MultipleOf ? "{0} % {1} == 0"
                        : kind == Condition::Kind::Equal    ? "{0} == {1}"
                        : kind == Condition::Kind::AtLeast  ? "{0} >= {1}"
                                                            : "{0} <= {1}",
                        model.describe(value), limit));
  return llvm::join(parts, ", ");
}

/// By buffer, and by whether it is loaded.
using Touched = std::map<std::pair<unsigned, bool>, IndexExpr>;

/// Adds up the elements that are touched, each counted once.
static void countElements(const Trace &trace, Touched &touched) {
  KernelModel &model = trace.getModel();
  IndexAlgebra &algebra = model.getAlgebra();
  for (TraceNode *node : trace.getLiveNodes()) {
    const auto *access = node->as<traced::Access>();
    if (!access || access->buffer >= model.getBuffers().size() ||
        trace.isOnEdges(*node))
      continue;
    IndexExpr points = access->address.dependsOn(trace.getBatch())
                           ? trace.assume(trace.getWalk().batchExtent)
                           : algebra.constant(1);
    for (const TraceAxis &axis : trace.getAxes())
      if (node->variables.hasAny(axis))
        points = points * axis.extent;
    IndexExpr &total = touched[{access->buffer, node->isLoad()}];
    total = total ? total + points : points;
    IndexExpr whole =
        trace.assume(algebra.product(model.getBuffers()[access->buffer].shape));
    if (model.estimate(whole) <= model.estimate(total))
      total = whole;
  }
}

static std::string describeBytes(const Step &step) {
  KernelModel &model = step.getTrace().getModel();
  Touched touched;
  // The first launch of split attention has the epilogue's tiles, not its work.
  if (step.getPhase() == step.getTrace().getWalk().phase ||
      step.getPhase() == Phase::Combine)
    countElements(step.getTrace(), touched);
  if (step.product && step.getPhase() != Phase::Combine)
    for (const Plane &plane : step.product->factors)
      countElements(*plane.trace, touched);
  IndexExpr read = model.getAlgebra().constant(0);
  IndexExpr written = read;
  for (auto [key, elements] : touched) {
    auto [buffer, isLoaded] = key;
    IndexExpr &sum = isLoaded ? read : written;
    sum = sum + elements * getStorageBytes(model.getBuffers()[buffer].element);
  }
  return model.describe(read) + " read, " + model.describe(written) +
         " written";
}

/// The share of the scores that a causal mask leaves, or nothing if unknown.
static std::optional<double> findVisibleShare(const ProductPlan &plan) {
  const Trace &weights = *plan.factors[Lhs].trace;
  std::optional<KeyLimit> limit = findKeyLimit(weights, *matchSoftmax(weights));
  if (!limit)
    return 1;
  std::optional<int64_t> rest = limit->rest.getConstant();
  if (!rest)
    return std::nullopt;
  auto rows = double(*plan.kernel.result.getRows().getConstant());
  auto keys = double(*plan.kernel.result.getDepth().getConstant());
  double perKey =
      double(limit->perVector) / double(weights.getInnerAxis().width);
  constexpr int samples = 1024;
  double share = 0;
  for (int sample : llvm::seq(samples)) {
    double row = std::floor(rows * (sample + 0.5) / samples);
    double seen = -(double(*rest) + double(limit->perRow) * row) / perKey;
    share += std::clamp(seen / keys, 0.0, 1.0) / samples;
  }
  return share;
}

/// Two for each term of a product, by the type that is multiplied. Empty for
/// dynamic sizes.
static DictionaryAttr countOperations(const ProductPlan &plan,
                                      Builder builder) {
  SmallVector<const Contraction *, 2> products = {&plan.kernel.result};
  if (plan.kernel.scores)
    products.push_back(&*plan.kernel.scores);
  std::map<StringRef, double> counts;
  for (const Contraction *product : products) {
    std::optional<int64_t> terms =
        (plan.kernel.epilogue.batchExtent * product->getRows() *
         product->getColumns() * product->getDepth())
            .getConstant();
    if (!terms)
      return builder.getDictionaryAttr({});
    counts[!plan.usesTensorCores(*product)  ? "FMA"
           : plan.isTf32(*product)          ? "tf32"
           : product->lhs.type.isInteger(8) ? "8-bit"
                                            : "16-bit"] += 2 * double(*terms);
  }
  std::optional<double> share = plan.kernel.scores ? findVisibleShare(plan) : 1;
  NamedAttrList operations;
  for (auto [kind, count] : counts)
    if (share)
      operations.set(kind, builder.getF64FloatAttr(count * *share));
  return operations.getDictionary(builder.getContext());
}

/// Pairs of an input and an output that may be one buffer: a thread stores each
/// element to where it has loaded one, and nothing else touches either.
static SmallVector<int64_t> findInPlacePairs(const Trace &trace) {
  SmallVector<int64_t> pairs;
  size_t inputs = trace.getModel().getKernel().getInputs().size();
  std::map<unsigned, SmallVector<TraceNode *, 1>> accesses;
  for (TraceNode *node : trace.getLiveNodes()) {
    const auto *guarded = node->as<traced::Guarded>();
    if (guarded && guarded->op->getNumRegions() != 0)
      return {};
    if (const auto *access = node->as<traced::Access>())
      accesses[access->buffer].push_back(node);
  }
  auto overwrites = [](TraceNode *load, TraceNode *store) {
    return load->mask == store->mask &&
           load->as<traced::Access>()->address ==
               store->as<traced::Access>()->address &&
           store->dependsOn(*load);
  };
  auto isOnce = [&](ArrayRef<TraceNode *> loads) {
    const TraceAxis *axis = trace.getTiledAxis(*loads.front());
    const TraceAxis *edges = (axis ? *axis : trace.getOuterAxis()).edges;
    return loads.size() == 1 || (loads.size() == 2 && edges &&
                                 edges == trace.getTiledAxis(*loads.back()));
  };
  for (auto &[input, loads] : accesses)
    for (auto &[output, stores] : accesses)
      if (input < inputs && output >= inputs && isOnce(loads) &&
          std::ranges::equal(loads, stores, overwrites))
        pairs.append({input, static_cast<int64_t>(output - inputs)});
  return pairs;
}

void fuse::attachNotes(Variant &variant, bool isAlone) {
  for (Step &step : variant.steps) {
    KernelModel &model = step.getTrace().getModel();
    KernelOp source = model.getKernel();
    Builder builder(source.getContext());
    NamedAttrList notes(source->getAttrOfType<DictionaryAttr>("fuse.report"));
    auto note = [&](StringRef key, const Twine &text) {
      notes.set(key, builder.getStringAttr(text));
    };
    note("group", source.getSymName());
    note("schedule", describeSchedule(variant.schedule, step));
    note("when", describeConditions(model, variant.conditions));
    note("bytes", describeBytes(step));
    if (step.product && step.getPhase() != Phase::Combine)
      notes.set("operations", countOperations(*step.product, builder));
    step.kernel->setAttr("fuse.report",
                         notes.getDictionary(source.getContext()));

    bool isElementwise = variant.schedule == Schedule::Flat ||
                         variant.schedule == Schedule::Lines;
    if (isAlone && isElementwise)
      if (SmallVector<int64_t> pairs = findInPlacePairs(step.getTrace());
          !pairs.empty())
        step.kernel->setAttr("fuse.in_place",
                             builder.getDenseI64ArrayAttr(pairs));
  }
}

void fuse::remarkOnSlowPath(const Variant &variant, const Chip &chip) {
  const ProductPlan *plan = variant.steps.front().product.get();
  if (!plan || plan->usesWarpgroups || plan->hasOneRow())
    return;
  const Factor &lhs = plan->kernel.result.lhs;
  auto remark = [&] {
    return emitRemark(lhs.step->getLoc())
           << "kernel @"
           << TileKernelOp(variant.steps.front().kernel).getSymName() << ": ";
  };
  auto isUnaligned = [](const Plane &plane) {
    return plane.trace->getFactor()->isLoad() &&
           plane.trace->getFactor()->as<traced::Access>()->alignment *
                   getStorageBytes(plane.trace->getFactor()->getType()) <
               bufferAlignment;
  };
  if (!plan->usesTensorCores())
    remark() << "tensor cores do not take factors of " << lhs.type
             << (lhs.type.isF32() ? " without allow-tf32" : "");
  else if (llvm::any_of(plan->factors, isUnaligned))
    remark() << "a factor's rows are not known to start at multiples of "
             << bufferAlignment << " bytes, so it is read in small pieces";
  else if (chip.has(ChipFeature::Wgmma) && !plan->whyNoWarpgroups.empty())
    remark() << "takes mma.sync and not wgmma, because "
             << plan->whyNoWarpgroups;
}
