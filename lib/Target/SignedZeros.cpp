//===- SignedZeros.cpp - Selections that are not a minimum ----------------===//

#include "SignedZeros.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/KnownFPClass.h"

using namespace llvm;

/// Whether `select` looks like an extremum, but may pick the other of two
/// zeros.
static bool breaksTiesOtherwise(SelectInst &select) {
  Value *lhs = nullptr, *rhs = nullptr;
  SelectPatternFlavor flavor = matchSelectPattern(&select, lhs, rhs).Flavor;
  if ((flavor != SPF_FMINNUM && flavor != SPF_FMAXNUM) ||
      select.hasNoSignedZeros())
    return false;
  auto mayBe = [&](Value *value, FPClassTest zero) {
    return !computeKnownFPClass(value, select.getDataLayout(), zero)
                .isKnownNever(zero);
  };
  // LLVM matches zeros only under a strict comparison, which a tie makes false.
  FPClassTest winner = flavor == SPF_FMINNUM ? fcNegZero : fcPosZero;
  return mayBe(select.getTrueValue(), winner) &&
         mayBe(select.getFalseValue(), fneg(winner));
}

PreservedAnalyses
mlir::fuse::KeepSignedZerosPass::run(Function &function,
                                     FunctionAnalysisManager &) {
  for (Instruction &instruction : instructions(function))
    if (auto *select = dyn_cast<SelectInst>(&instruction);
        select && breaksTiesOtherwise(*select))
      select->setCondition(
          IRBuilder<>(select).CreateFreeze(select->getCondition()));
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}
