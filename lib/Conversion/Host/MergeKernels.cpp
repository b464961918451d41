//===- MergeKernels.cpp - One kernel for all that do the same -------------===//

#include "Assertions.h"
#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_MERGEKERNELSPASS
#include "fuse-mlir/Conversion/Host/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

constexpr llvm::StringLiteral reportAttrName = "fuse.report";

/// The attributes that bear on what `kernel` does.
static DictionaryAttr getEssence(Operation *kernel) {
  NamedAttrList attributes = kernel->getAttrDictionary();
  attributes.erase(SymbolTable::getSymbolAttrName());
  attributes.erase(reportAttrName);
  return attributes.getDictionary(kernel->getContext());
}

static llvm::hash_code hashKernel(Operation *kernel) {
  llvm::hash_code hash = hash_value(getEssence(kernel));
  DenseMap<Value, size_t> numbers;
  auto hashOperand = [&](Value value) {
    return llvm::hash_value(
        numbers.try_emplace(value, numbers.size()).first->second);
  };
  kernel->getRegion(0).walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                        op, hashOperand,
                                        OperationEquivalence::ignoreHashValue,
                                        OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool doTheSame(Operation *a, Operation *b) {
  if (a->getName() != b->getName() || getEssence(a) != getEssence(b))
    return false;
  DenseMap<Value, Value> twins;
  return OperationEquivalence::isRegionEquivalentTo(
      &a->getRegion(0), &b->getRegion(0),
      [&](Value x, Value y) { return success(twins.lookup(x) == y); },
      [&](Value x, Value y) { twins[x] = y; },
      OperationEquivalence::IgnoreLocations);
}

/// Gives the first kernel each distinct line of all the reports. A group is a
/// name, so it has only one.
static void mergeReports(ArrayRef<Operation *> kernels) {
  llvm::MapVector<StringAttr, SetVector<StringRef>> notes;
  for (Operation *kernel : kernels) {
    auto report = kernel->getAttrOfType<DictionaryAttr>(reportAttrName);
    if (!report)
      continue;
    for (NamedAttribute note : report) {
      SetVector<StringRef> &lines = notes[note.getName()];
      if (auto text = dyn_cast<StringAttr>(note.getValue());
          text && (note.getName() != "group" || lines.empty()))
        lines.insert_range(llvm::split(text.getValue(), '\n'));
    }
  }
  if (notes.empty())
    return;
  Builder builder(kernels.front());
  NamedAttrList merged;
  for (auto &[key, lines] : notes)
    merged.append(key, builder.getStringAttr(llvm::join(lines, "\n")));
  kernels.front()->setAttr(reportAttrName,
                           merged.getDictionary(builder.getContext()));
}

static void mergeLocations(ArrayRef<Operation *> kernels) {
  SmallVector<Location> places;
  SmallVector<SmallVector<cf::AssertOp>> assertions;
  for (Operation *kernel : kernels) {
    places.push_back(kernel->getLoc());
    size_t index = 0;
    kernel->walk([&](cf::AssertOp assertion) {
      if (index == assertions.size())
        assertions.emplace_back();
      assertions[index++].push_back(assertion);
    });
  }
  kernels.front()->setLoc(FusedLoc::get(kernels.front()->getContext(), places));
  for (ArrayRef<cf::AssertOp> twins : assertions)
    twins.front()->setLoc(getSharedLocation(twins));
}

namespace {
struct MergeKernelsPass final
    : fuse::impl::MergeKernelsPassBase<MergeKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<StringAttr, SmallVector<LaunchOp>> launches;
    module.walk([&](LaunchOp launch) {
      if (launch->getParentOfType<ModuleOp>() == module)
        launches[launch.getKernelAttr().getAttr()].push_back(launch);
    });

    // Each kernel that stays, and then those that it stands for.
    SmallVector<SmallVector<Operation *, 1>> classes;
    DenseMap<llvm::hash_code, SmallVector<size_t, 1>> classesByHash;
    for (Operation &kernel : *module.getBody()) {
      if (!isa<KernelOp, TileKernelOp>(kernel) ||
          !launches.contains(SymbolTable::getSymbolName(&kernel)))
        continue;
      SmallVector<size_t, 1> &alike = classesByHash[hashKernel(&kernel)];
      const size_t *same = llvm::find_if(alike, [&](size_t index) {
        return doTheSame(classes[index].front(), &kernel);
      });
      if (same != alike.end()) {
        classes[*same].push_back(&kernel);
      } else {
        alike.push_back(classes.size());
        classes.push_back({&kernel});
      }
    }

    for (ArrayRef<Operation *> kernels : classes) {
      if (kernels.size() == 1)
        continue;
      mergeReports(kernels);
      mergeLocations(kernels);
      for (Operation *twin : kernels.drop_front()) {
        for (LaunchOp launch : launches[SymbolTable::getSymbolName(twin)])
          launch.setKernel(SymbolTable::getSymbolName(kernels.front()));
        twin->erase();
      }
    }
  }
};
} // namespace
