//===- FormKernels.cpp - The fuse-form-kernels pass -----------------------===//

#include "fuse-mlir/Fusion/Passes.h"

#include "Grouping.h"
#include "KernelBuilder.h"
#include "Normalize/Normalize.h"
#include "TensorOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "fuse-mlir/Fusion/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// Such as "3 x linalg.generic, tensor.pad".
static std::string describeOps(ArrayRef<Operation *> ops) {
  llvm::MapVector<StringRef, unsigned> counts;
  for (Operation *op : ops)
    ++counts[op->getName().getStringRef()];
  auto describe = [](auto entry) {
    auto [name, count] = entry;
    return count == 1 ? name.str() : (Twine(count) + " x " + name).str();
  };
  return llvm::join(llvm::map_range(counts, describe), ", ");
}

namespace {
/// Replaces the tensor work of one function with launches.
class Outliner {
public:
  Outliner(func::FuncOp function, TensorGraph &graph, SymbolTable &symbols)
      : function(function), graph(graph), symbols(symbols) {}

  void run();

private:
  void addKernel(FormedKernel &formed, const Group &group);
  void addLaunch(const FormedKernel &formed, StringRef name,
                 const Segment &segment);
  void replaceValues();

  func::FuncOp function;
  TensorGraph &graph;
  SymbolTable &symbols;
  /// The tensors that hold the values of nodes.
  llvm::MapVector<Value, Value> stored;
  DenseMap<const Node *, StringRef> kernelOf;
  unsigned count = 0;
};
} // namespace

void Outliner::addKernel(FormedKernel &formed, const Group &group) {
  KernelOp kernel = formed.kernel.release();
  Builder builder(kernel.getContext());
  // The name reaches PTX, which allows few characters.
  std::string name = function.getName().str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  kernel.setSymName((name + "_kernel" + Twine(count++)).str());
  symbols.insert(kernel, function->getIterator());

  auto locations = llvm::map_to_vector(
      formed.ops, [](Operation *op) { return op->getLoc(); });
  kernel->setLoc(builder.getFusedLoc(locations));
  auto boundaries = llvm::map_to_vector(group.boundaries, [&](auto boundary) {
    auto [node, reason] = boundary;
    return ("apart from @" + kernelOf.lookup(node) + ": " + reason).str();
  });
  NamedAttrList notes;
  notes.set("ops",
            builder.getStringAttr(describeOps(formed.ops.getArrayRef())));
  if (!boundaries.empty())
    notes.set("boundary", builder.getStringAttr(llvm::join(boundaries, "; ")));
  kernel->setAttr("fuse.report", notes.getDictionary(kernel.getContext()));
  for (const Node *node : group.nodes)
    kernelOf[node] = kernel.getSymName();
}

void Outliner::addLaunch(const FormedKernel &formed, StringRef name,
                         const Segment &segment) {
  ImplicitLocOpBuilder builder(formed.ops.back()->getLoc(), segment.end);
  Sizes &sizes = graph.getSizes();
  auto inputs = llvm::map_to_vector(formed.inputs, [&](Value input) {
    return graph.getNode(input) ? stored.lookup(input) : input;
  });
  auto outputs =
      llvm::map_to_vector(formed.outputs, [&](Value output) -> Value {
        if (graph.getNode(output)->kind == Node::Kind::Update)
          return getUpdated(output.getDefiningOp());
        RankedTensorType type = getTensorType(output);
        SmallVector<Value> dynamic;
        for (auto [dim, size] : llvm::enumerate(sizes.getShape(output)))
          if (type.isDynamicDim(dim))
            dynamic.push_back(
                sizes.materialize(builder, segment.known.resolve(size)));
        return tensor::EmptyOp::create(builder, type, dynamic);
      });
  auto sizeValues =
      llvm::map_to_vector(formed.sizes, [&](const IndexAtom *size) {
        return sizes.materialize(builder, sizes.getAlgebra().atom(size));
      });
  auto launch = LaunchOp::create(builder, name, ValueRange(), inputs, outputs,
                                 formed.scalars.getArrayRef(), sizeValues);
  for (auto [value, result] :
       llvm::zip_equal(formed.outputs, launch.getResults()))
    stored[value] = result;
}

void Outliner::replaceValues() {
  // Sizes that were answered from symbols must not keep their tensors alive.
  function.walk([](tensor::DimOp dim) {
    if (dim.use_empty())
      dim.erase();
  });
  // The host's reshapes follow the launches whose results they now take.
  for (const Segment &segment : graph.getSegments())
    for (Operation *op : segment.ops)
      op->moveBefore(segment.end);
  for (auto [value, tensor] : stored) {
    OpBuilder builder(value.getDefiningOp());
    Value old = value;
    old.replaceAllUsesWith(isa<TensorType>(old.getType())
                               ? tensor
                               : tensor::ExtractOp::create(builder,
                                                           old.getLoc(), tensor,
                                                           ValueRange()));
  }

  DenseSet<Operation *> moved;
  for (const Segment &segment : graph.getSegments())
    moved.insert_range(segment.ops);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    bool isOurs = isa_and_present<affine::AffineDialect, arith::ArithDialect,
                                  math::MathDialect, tensor::TensorDialect>(
        op->getDialect());
    if (op->use_empty() &&
        (moved.erase(op) || (isOurs && isOpTriviallyDead(op))))
      op->erase();
  });
}

void Outliner::run() {
  for (const Segment &segment : graph.getSegments()) {
    for (const Group &group : formGroups(graph, segment)) {
      FormedKernel formed = KernelBuilder::build(graph, segment, group.nodes);
      addKernel(formed, group);
      addLaunch(formed, kernelOf[group.nodes.front()], segment);
    }
  }
  if (!graph.getSegments().empty())
    replaceValues();
}

namespace {
struct FormKernels : fuse::impl::FormKernelsPassBase<FormKernels> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(normalize(module)))
      return signalPassFailure();
    SymbolTable symbols(module);
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      TensorGraph graph;
      if (failed(graph.build(function)))
        return signalPassFailure();
      Outliner(function, graph, symbols).run();
    }
  }
};
} // namespace
