//===- RuleModels.h - Attaching a function as an op's rules -----*- C++ -*-===//

#ifndef FUSE_LIB_ANALYSIS_LAYOUTS_RULEMODELS_H
#define FUSE_LIB_ANALYSIS_LAYOUTS_RULEMODELS_H

#include "fuse-mlir/Analysis/Layouts/LayoutRule.h"

namespace mlir::fuse {

/// Implements the interface for `Op` by the overload of `Rules::add` for it.
template <typename Rules, typename Op>
struct RuleModel final
    : LayoutRuleOpInterface::ExternalModel<RuleModel<Rules, Op>, Op> {
  void getLayoutRules(Operation *op, int64_t numWarps,
                      SmallVectorImpl<LayoutRule> &rules) const {
    Rules{numWarps, rules}.add(cast<Op>(op));
  }
};

template <typename Rules, typename... Ops>
void attachRules(MLIRContext *context) {
  (Ops::template attachInterface<RuleModel<Rules, Ops>>(*context), ...);
}

void registerTileOpRules(DialectRegistry &registry);
void registerControlFlowRules(DialectRegistry &registry);

} // namespace mlir::fuse

#endif // FUSE_LIB_ANALYSIS_LAYOUTS_RULEMODELS_H
