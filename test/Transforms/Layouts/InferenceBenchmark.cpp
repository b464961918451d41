//===- InferenceBenchmark.cpp - How inference scales with a kernel --------===//
//
// Times both passes, without parsing and verifying. Each figure is the least
// CPU time of several runs on the same kernel.
//
//===----------------------------------------------------------------------===//

#include "RandomKernel.h"

#include "fuse-mlir/Transforms/Layouts/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"

#include <ctime>

using namespace mlir;
using namespace mlir::fuse;

namespace {
struct Timing {
  double milliseconds = std::numeric_limits<double>::infinity();
  bool isExact = true;
};
} // namespace

static Timing measure(const KernelRecipe &recipe) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  OwningOpRef<ModuleOp> original = makeRandomKernel(context, recipe);
  Timing timing;
  // Inference's only remark says that it may have missed the minimum.
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &) { timing.isExact = false; });
  for (int run = 0; run < 3; ++run) {
    OwningOpRef<ModuleOp> module = original->clone();
    PassManager pm(&context);
    pm.enableVerifier(false);
    buildLayoutPipeline(pm);
    std::clock_t start = std::clock();
    if (failed(pm.run(*module)))
      llvm::reportFatalInternalError("inference failed");
    timing.milliseconds =
        std::min(timing.milliseconds,
                 1e3 * double(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return timing;
}

int main() {
  const std::pair<StringRef, KernelRecipe> kinds[] = {
      {"chain", {.seed = 1, .numOps = 0, .window = 1}},
      {"no pins", {.seed = 2, .numOps = 0, .hasPins = false}},
      {"pins", {.seed = 3, .numOps = 0}},
      {"one hub", {.seed = 4, .numOps = 0, .hasHub = true}},
      {"tangled", {.seed = 5, .numOps = 0, .window = 64}}};
  llvm::outs() << "ms of CPU for   100 ops    1,000     10,000    100,000   "
                  "(*: not proved minimal)\n";
  for (auto [name, recipe] : kinds) {
    llvm::outs() << llvm::formatv("{0,-13}", name);
    for (int64_t numOps : {100, 1'000, 10'000, 100'000}) {
      recipe.numOps = numOps;
      Timing timing = measure(recipe);
      llvm::outs() << llvm::formatv("{0,9:f1}{1} ", timing.milliseconds,
                                    timing.isExact ? ' ' : '*');
      llvm::outs().flush();
    }
    llvm::outs() << '\n';
  }
}
