//===- BufferReuse.cpp - One memref as two operands of a launch -----------===//

#include "fuse-mlir/Dialect/BufferReuse.h"

#include "KernelVerifier.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

namespace {
struct Race {
  Operation *op;
  StringRef reason;
};

/// Follows the old contents of one updated buffer through a kernel's steps.
class RowFinder {
public:
  RowFinder(KernelOp kernel, const StepShapes &shapes, Update update);

  std::optional<Race> race;
  /// Empty if nothing reads the old contents, or nothing overwrites them.
  RowGroup group;

private:
  /// What a value has of the old contents, from the least to the most.
  enum class Source { Nothing, Row, Point };
  struct Derived {
    Source source;
    ArrayRef<int64_t> shape;
  };

  void visit(BlockOp block);
  void visit(ReduceOp reduce);
  void visit(MatmulOp matmul);
  /// `op` takes elements from `arg`: those that it broadcasts to `shape`, or
  /// without one, any.
  Source use(Operation *op, Attribute arg,
             std::optional<ArrayRef<int64_t>> shape);
  void define(FuseArg arg, Source source, ArrayRef<int64_t> shape);
  void refuse(Operation *op, StringRef reason) {
    race = race.value_or(Race{op, reason});
  }

  const StepShapes &shapes;
  DenseMap<FuseArg, Derived> derived;
  bool isRead = false;
};
} // namespace

RowFinder::RowFinder(KernelOp kernel, const StepShapes &shapes, Update update)
    : shapes(shapes) {
  MLIRContext *context = kernel.getContext();
  WriteOp overwrite;
  kernel.walk([&](WriteOp write) {
    if (withoutHint(write.getDest()) == OutputAttr::get(context, update.second))
      overwrite = write;
  });
  if (!overwrite)
    return;
  group.blocks.insert(overwrite.getParentOp());
  define(InputAttr::get(context, update.first), Source::Point,
         cast<MemRefType>(kernel.getInputTypes()[update.first]).getShape());
  for (Operation &step : *kernel.getBody())
    TypeSwitch<Operation *>(&step).Case<BlockOp, ReduceOp, MatmulOp>(
        [&](auto op) { visit(op); });
  if (!isRead)
    group.blocks.clear();
  else if (overwrite.getMap())
    refuse(overwrite, "this write moves elements to other places");
}

void RowFinder::define(FuseArg arg, Source source, ArrayRef<int64_t> shape) {
  if (source != Source::Nothing)
    derived[withoutHint(arg)] = {source, shape};
}

RowFinder::Source RowFinder::use(Operation *op, Attribute arg,
                                 std::optional<ArrayRef<int64_t>> shape) {
  Derived found{Source::Nothing, {}};
  arg.walk([&](FuseArg named) {
    if (auto entry = derived.find(withoutHint(named)); entry != derived.end())
      found = entry->second;
  });
  if (found.source == Source::Nothing)
    return found.source;
  isRead = true;

  bool stays = shape && shape->size() == found.shape.size() &&
               isa<InputAttr, OutputAttr, LocalAttr>(arg);
  for (size_t dim = 0; stays && dim < shape->size(); ++dim)
    stays =
        found.shape[dim] != 1 || (*shape)[dim] == 1 ||
        (found.source == Source::Row && llvm::is_contained(group.dims, dim));
  if (!stays)
    refuse(op, isa<LocalAttr, OutputAttr>(arg)
                   ? "this computes its operand from elements that other "
                     "threads overwrite"
                   : "this reads elements that other threads overwrite");
  return found.source;
}

void RowFinder::visit(BlockOp block) {
  ArrayRef<int64_t> extents = shapes.at(block).points;
  Source source = Source::Nothing;
  block.walk([&](ReadOp read) {
    source = std::max(
        source, use(read, read.getSource(),
                    read.getMap() ? std::nullopt : std::optional(extents)));
  });
  if (source != Source::Nothing)
    group.blocks.insert(block);
  for (WriteOp write : block.getOps<WriteOp>())
    define(write.getDest(), source, extents);
}

void RowFinder::visit(ReduceOp reduce) {
  const StepShape &shape = shapes.at(reduce);
  Source source = Source::Nothing;
  for (Attribute arg : reduce.getSources())
    source = std::max(source, use(reduce, arg, shape.points));
  if (source != Source::Nothing && !reduce.getDims().empty()) {
    if (!group.dims.empty() && group.dims != reduce.getDims())
      refuse(reduce, "this reduces along other dimensions than an earlier "
                     "step, so that no thread block has all that it needs");
    group.dims = reduce.getDims();
    source = Source::Row;
  }
  if (reduce.getInits())
    for (Attribute init : reduce.getInitsAttr())
      source = std::max(source, use(reduce, init, shape.result));
  for (FuseArg dest : reduce.getDests().getAsRange<FuseArg>())
    define(dest, source, shape.result);
}

void RowFinder::visit(MatmulOp matmul) {
  for (Attribute factor : {matmul.getLhs(), matmul.getRhs()})
    use(matmul, factor, std::nullopt);
  ArrayRef<int64_t> shape = shapes.at(matmul).result;
  if (matmul.getAcc())
    define(matmul.getDest(), use(matmul, *matmul.getAcc(), shape), shape);
}

/// Adds the group of `update` to `groups`, joined with those that it meets.
static std::optional<Race> addGroup(KernelOp kernel, const StepShapes &shapes,
                                    Update update,
                                    std::vector<RowGroup> &groups) {
  RowFinder finder(kernel, shapes, update);
  RowGroup &group = finder.group;
  std::erase_if(groups, [&](RowGroup &other) {
    const BlockOp *shared = llvm::find_if(
        other.blocks, [&](BlockOp block) { return group.blocks.count(block); });
    if (shared == other.blocks.end())
      return false;
    if (group.dims.empty())
      std::swap(group, other);
    else if (!other.dims.empty() && other.dims != group.dims)
      finder.race = {*shared, "this block updates from two buffers that are "
                              "reduced along different dimensions"};
    group.blocks.insert_range(other.blocks);
    return true;
  });
  if (!group.blocks.empty())
    groups.push_back(std::move(group));
  return finder.race;
}

std::vector<RowGroup> fuse::findRowGroups(KernelOp kernel,
                                          ArrayRef<Update> updates) {
  std::vector<RowGroup> groups;
  if (updates.empty())
    return groups;
  StepShapes shapes = inferStepShapes(kernel);
  for (Update update : updates)
    addGroup(kernel, shapes, update, groups);
  return groups;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// Looks through the views that cover all of their source.
static Value getMemory(Value buffer) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp, memref::TransposeOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// Whether the two are one value, or the same view of one.
static bool areSame(Value a, Value b) {
  Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
  return a == b || (isa_and_present<memref::SubViewOp>(first) && second &&
                    OperationEquivalence::isEquivalentTo(
                        first, second, OperationEquivalence::IgnoreLocations));
}

static bool isPartOf(Value part, Value whole) {
  auto slice = part.getDefiningOp<memref::SubViewOp>();
  return part == whole ||
         (slice && isPartOf(getMemory(slice.getSource()), whole));
}

/// Whether range `b` of a dimension is known to start within range `a`.
static bool startsWithin(Range a, Range b) {
  std::optional<int64_t> start = getConstantIntValue(a.offset);
  std::optional<int64_t> size = getConstantIntValue(a.size);
  std::optional<int64_t> other = getConstantIntValue(b.offset);
  return isEqualConstantIntOrValue(a.offset, b.offset) ||
         (start && size && other && isOneInteger(a.stride) &&
          *start <= *other && *other - *start < *size);
}

/// Whether the two are known to share an element, unless they have none.
static bool overlap(Value a, Value b) {
  a = getMemory(a);
  b = getMemory(b);
  if (isPartOf(a, b) || isPartOf(b, a))
    return true;
  auto first = a.getDefiningOp<memref::SubViewOp>();
  auto second = b.getDefiningOp<memref::SubViewOp>();
  if (!first || !second || first.getSource() != second.getSource())
    return false;
  auto getRanges = [](memref::SubViewOp slice) {
    SmallVector<Range> ranges;
    for (auto [offset, size, stride] :
         llvm::zip(slice.getMixedOffsets(), slice.getMixedSizes(),
                   slice.getMixedStrides()))
      ranges.push_back({offset, size, stride});
    return ranges;
  };
  return llvm::equal(getRanges(first), getRanges(second), [](Range x, Range y) {
    return startsWithin(x, y) || startsWithin(y, x);
  });
}

SmallVector<Update> fuse::findUpdates(LaunchOp launch) {
  SmallVector<Update> updates;
  if (launch.hasPureBufferSemantics())
    for (auto [i, input] : llvm::enumerate(launch.getInputs()))
      for (auto [j, output] : llvm::enumerate(launch.getOutputs()))
        if (overlap(input, output))
          updates.emplace_back(i, j);
  return updates;
}

LogicalResult fuse::verifyBufferReuse(KernelOp kernel, LaunchOp launch) {
  if (!launch.hasPureBufferSemantics())
    return success();
  OperandRange outputs = launch.getOutputs();
  for (size_t j : llvm::seq(outputs.size()))
    for (size_t i : llvm::seq(j))
      if (overlap(outputs[i], outputs[j]))
        return launch.emitOpError("passes one buffer as outputs ")
               << i << " and " << j << "; give each memory of its own";

  SmallVector<Update> updates = findUpdates(launch);
  StepShapes shapes = updates.empty() ? StepShapes() : inferStepShapes(kernel);
  std::vector<RowGroup> groups;
  for (auto [input, output] : updates) {
    std::optional<Race> race =
        areSame(launch.getInputs()[input], outputs[output]) &&
                kernel.getInputs()[input] == kernel.getOutputs()[output]
            ? addGroup(kernel, shapes, {input, output}, groups)
            : Race{kernel, "the kernel sees that memory through two views"};
    if (!race)
      continue;
    InFlightDiagnostic error = launch.emitOpError("reuses input ")
                               << input << " as output " << output
                               << ", which would race";
    error.attachNote(race->op->getLoc()) << race->reason;
    error.attachNote() << "give the output a buffer of its own, or launch on "
                          "tensors, which are copied where they must be";
    return error;
  }
  return success();
}
