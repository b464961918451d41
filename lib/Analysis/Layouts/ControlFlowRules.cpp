//===- ControlFlowRules.cpp - Layouts across loops and branches -----------===//
//
// Each carried tile is a rule of its own: all that flows into it must have the
// layout of all that flows out. The edges are listed here, since those of
// RegionBranchOpInterface are only the ones that can be taken, and types must
// agree along the others too.
//
//===----------------------------------------------------------------------===//

#include "RuleModels.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
struct ControlFlowRules {
  void carry(Operation *op, ArrayRef<MutableArrayRef<OpOperand>> sources,
             ArrayRef<ValueRange> targets) {
    for (auto [index, value] : llvm::enumerate(targets.front())) {
      if (!isa<RankedTensorType>(value.getType()))
        continue;
      LayoutRule &rule = rules.emplace_back(op, value);
      for (ValueRange target : targets)
        rule.define(target[index]);
      for (MutableArrayRef<OpOperand> source : sources)
        rule.use(source[index]);
    }
  }

  static MutableArrayRef<OpOperand> getYielded(Region &region) {
    return region.front().getTerminator()->getOpOperands();
  }

  void add(scf::ForOp op) {
    carry(op, {op.getInitArgsMutable(), getYielded(op.getRegion())},
          {op.getResults(), op.getRegionIterArgs()});
  }

  void add(scf::WhileOp op) {
    carry(op, {op.getInitsMutable(), getYielded(op.getAfter())},
          {op.getBeforeArguments()});
    carry(op, {op.getConditionOp().getArgsMutable()},
          {op.getResults(), op.getAfterArguments()});
  }

  /// `scf.if` and `scf.index_switch`.
  void add(Operation *op) {
    if (op->getNumResults() > 0)
      carry(op, llvm::map_to_vector(op->getRegions(), getYielded),
            {op->getResults()});
  }

  int64_t numWarps;
  SmallVectorImpl<LayoutRule> &rules;
};
} // namespace

void fuse::registerControlFlowRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, scf::SCFDialect *) {
    attachRules<ControlFlowRules, scf::ForOp, scf::WhileOp, scf::IfOp,
                scf::IndexSwitchOp>(context);
  });
}
