//===- LayoutRule.td - How an op takes part in inference ---*- tablegen -*-===//

#ifndef FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_TD
#define FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_TD

include "mlir/IR/Interfaces.td"

def LayoutRuleOpInterface : OpInterface<"LayoutRuleOpInterface"> {
  let cppNamespace = "::mlir::fuse";
  let description = [{
    An op on tiles says how their layouts depend on each other, what each choice
    costs, and which layouts it would like. Ops with the `Elementwise` trait
    need not implement this.
  }];
  let methods = [
    InterfaceMethod<[{
      Appends one rule for each layout that the op can choose independently.
      Together they cover every tile among its operands, its results, the
      arguments of its regions and the operands of their terminators.
    }], "void", "getLayoutRules",
    (ins "int64_t":$numWarps,
         "::llvm::SmallVectorImpl<::mlir::fuse::LayoutRule> &":$rules)>
  ];
}

#endif // FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_TD
