//===- KernelModel.cpp - A block-level kernel's symbolic shapes -----------===//
//
// Every dynamic dimension starts as a symbol of its own. Each access without a
// map then equates symbols, which leaves few, and leaves a requirement that the
// host checks.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/KernelModel.h"

#include "fuse-mlir/Analysis/AccessChecks.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "fuse-mlir/Dialect/BufferReuse.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

FuseArg mlir::fuse::getAccessedArg(Operation *op) {
  if (auto read = dyn_cast<ReadOp>(op))
    return read.getSource();
  if (auto write = dyn_cast<WriteOp>(op))
    return write.getDest();
  return {};
}

FuseArg mlir::fuse::getUnderlyingArg(FuseArg arg) {
  return withoutHint(TypeSwitch<FuseArg, FuseArg>(arg)
                         .Case<ReshapedAttr, SwapDimsAttr>(
                             [](auto view) { return view.getSource(); })
                         .Default(arg));
}

//===----------------------------------------------------------------------===//
// Building the model
//===----------------------------------------------------------------------===//

KernelModel::KernelModel(KernelOp kernel, Memory memory)
    : kernel(kernel), memory(std::move(memory)),
      rowGroups(findRowGroups(kernel, this->memory.updates)) {
  for (auto [i, size] : llvm::enumerate(kernel.getSizes()))
    uniforms[size] = addSymbol({SizeSource::Kind::Size, unsigned(i)});
  for (auto [i, type] : llvm::enumerate(kernel.getScalarTypes()))
    indexScalars.push_back(
        type.isIndex() ? addSymbol({SizeSource::Kind::Scalar, unsigned(i)})
                       : IndexExpr());
  for (Type type :
       llvm::concat<Type>(kernel.getInputTypes(), kernel.getOutputTypes()))
    addBuffer(cast<MemRefType>(type));
  for (auto [input, output] : this->memory.updates) {
    Buffer &updated = buffers[kernel.getInputs().size() + output];
    for (auto [old, size] : llvm::zip(buffers[input].shape, updated.shape))
      equations.equate(old, size);
    updated.strides = buffers[input].strides;
    updated.offset = buffers[input].offset;
  }

  for (Operation &op : *kernel.getBody()) {
    TypeSwitch<Operation *>(&op)
        .Case<BindShapeOp, BlockOp, ReduceOp, MatmulOp>(
            [&](auto step) { addStep(step); })
        .Default([&](Operation *) {
          Value result = op.getResult(0);
          if (std::optional<int64_t> constant = getConstantIntValue(result);
              constant && result.getType().isIndex())
            uniforms[result] = algebra.constant(*constant);
          else if (IndexExpr size = interpretIndexOp(
                       algebra, &op, [&](Value v) { return getUniform(v); }))
            uniforms[result] = size;
        });
  }
  resolveAll();
  for (unsigned buffer : llvm::seq<unsigned>(buffers.size()))
    fastestDims.push_back(guessFastestDim(buffer));
  checks = std::make_unique<AccessChecks>(*this);
}

KernelModel::~KernelModel() = default;

IndexExpr KernelModel::addSymbol(SizeSource source) {
  bool mayBeNegative = source.kind == SizeSource::Kind::Scalar ||
                       source.kind == SizeSource::Kind::Stride;
  IndexExpr symbol = mayBeNegative ? algebra.unknown() : algebra.size();
  sources.try_emplace(symbol.getAtom(), source);
  return symbol;
}

void KernelModel::addBuffer(MemRefType type) {
  unsigned position = buffers.size();
  auto valueOr = [&](int64_t value, SizeSource::Kind kind, unsigned dim) {
    return ShapedType::isDynamic(value) ? addSymbol({kind, position, dim})
                                        : algebra.constant(value);
  };
  auto [strides, offset] = type.getStridesAndOffset();
  Buffer buffer{getValueType(type.getElementType()),
                {},
                {},
                valueOr(offset, SizeSource::Kind::Offset, 0)};
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    buffer.shape.push_back(valueOr(size, SizeSource::Kind::Dim, dim));
  for (auto [dim, stride] : llvm::enumerate(strides))
    buffer.strides.push_back(
        type.getLayout().isIdentity()
            ? algebra.product(ArrayRef(buffer.shape).drop_front(dim + 1))
            : valueOr(stride, SizeSource::Kind::Stride, dim));
  buffers.push_back(std::move(buffer));
}

IndexList KernelModel::getSizes(ArrayRef<int64_t> sizes, ValueRange dynamic) {
  auto next = dynamic.begin();
  return llvm::map_to_vector<4>(sizes, [&](int64_t size) {
    return ShapedType::isDynamic(size) ? getUniform(*next++)
                                       : algebra.constant(size);
  });
}

void KernelModel::require(Operation *op, IndexExpr lhs, IndexExpr rhs) {
  if (equations.resolve(lhs) == equations.resolve(rhs))
    return;
  requirements.push_back({lhs, rhs, op});
  equations.equate(lhs, rhs);
}

void KernelModel::requireViewFits(Operation *op, FuseArg arg) {
  if (auto view = dyn_cast<ReshapedAttr>(arg))
    require(op, algebra.product(getShape(view)),
            algebra.product(getShape(view.getSource())));
}

void KernelModel::requireBroadcast(Operation *op, Attribute arg,
                                   ArrayRef<IndexExpr> shape) {
  IndexList own = getShape(arg);
  for (auto [size, extent] :
       llvm::zip(llvm::reverse(own), llvm::reverse(shape)))
    if (!size.is(1))
      require(op, size, extent);
}

static void broadcastInto(IndexList &shape, ArrayRef<IndexExpr> other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.begin(), other.end() - shape.size());
  for (auto [size, from] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other)))
    if (size.is(1))
      size = from;
}

void KernelModel::addStep(BindShapeOp bind) {
  for (auto [have, want] :
       llvm::zip(getShape(bind.getBuffer()),
                 getSizes(bind.getStaticSizes(), bind.getSizes()))) {
    if (kernel.getInBounds())
      equations.equate(have, want);
    else
      require(bind, have, want);
  }
}

void KernelModel::addStep(BlockOp block) {
  IndexList shape;
  if (std::optional<ArrayRef<int64_t>> sizes = block.getStaticExtents())
    shape = getSizes(*sizes, block.getExtents());
  else
    for (Attribute source : block.getDefaultShapeSources())
      broadcastInto(shape, getShape(source));
  extents[block] = shape;

  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op)) {
      requireViewFits(read, read.getSource());
      if (!read.getMap())
        requireBroadcast(read, read.getSource(), shape);
    } else if (auto write = dyn_cast<WriteOp>(op); write && !write.getMap()) {
      writers[withoutHint(write.getDest())] = write;
      for (auto [size, extent] : llvm::zip(getShape(write.getDest()), shape))
        require(write, size, extent);
    }
  });
}

void KernelModel::addStep(ReduceOp reduce) {
  IndexList shape;
  for (Attribute source : reduce.getSources())
    broadcastInto(shape, getShape(source));
  extents[reduce] = shape;
  for (FuseArg dest : reduce.getDests().getAsRange<FuseArg>())
    writers[dest] = reduce;

  auto requireAll = [&](ArrayAttr args, ArrayRef<IndexExpr> target) {
    for (FuseArg arg : args.getAsRange<FuseArg>()) {
      requireViewFits(reduce, arg);
      requireBroadcast(reduce, arg, target);
    }
  };
  requireAll(reduce.getSources(), shape);
  if (reduce.getInits())
    requireAll(*reduce.getInits(), getShape(reduce.getDests()[0]));
}

void KernelModel::addStep(MatmulOp matmul) {
  IndexList lhs = getShape(matmul.getLhs());
  IndexList rhs = getShape(matmul.getRhs());
  IndexList batch(ArrayRef(lhs).drop_back(2));
  broadcastInto(batch, ArrayRef(rhs).drop_back(2));
  IndexExpr m = lhs.end()[-2];
  IndexExpr k = lhs.back();
  IndexExpr n = rhs.back();
  auto withBatch = [&](ArrayRef<IndexExpr> sizes) {
    return llvm::to_vector<4>(llvm::concat<const IndexExpr>(batch, sizes));
  };
  extents[matmul] = withBatch({m, n, k});
  writers[matmul.getDest()] = matmul;

  require(matmul, rhs.end()[-2], k);
  requireBroadcast(matmul, matmul.getRhs(), withBatch({k, n}));
  if (matmul.getAcc())
    requireBroadcast(matmul, *matmul.getAcc(), withBatch({m, n}));
  for (Attribute operand : {matmul.getLhs(), matmul.getRhs()}) {
    auto quantized = dyn_cast<QuantizedAttr>(operand);
    if (!quantized)
      continue;
    ArrayRef<int64_t> block = quantized.getBlock();
    for (auto [dim, scales] : llvm::enumerate(getShape(quantized.getScales())))
      require(matmul, scales,
              block.empty() ? algebra.constant(1)
                            : getShape(operand)[dim].ceilDiv(block[dim]));
  }
}

void KernelModel::resolveAll() {
  for (Buffer &buffer : buffers) {
    buffer.shape = equations.resolve(buffer.shape);
    buffer.strides = equations.resolve(buffer.strides);
  }
  for (IndexExpr &size : llvm::make_second_range(uniforms))
    size = equations.resolve(size);
  for (IndexList &shape : llvm::make_second_range(extents))
    shape = equations.resolve(shape);

  // Two compound sizes give no equation, but blocks that share rows must be
  // seen to have equal extents.
  if (rowGroups.empty())
    return;
  std::map<IndexExpr, IndexExpr> aliases;
  auto follow = [&](IndexExpr size) {
    while (aliases.contains(size))
      size = aliases[size];
    return size;
  };
  for (const Requirement &requirement : requirements) {
    IndexExpr kept = follow(equations.resolve(requirement.lhs));
    IndexExpr dropped = follow(equations.resolve(requirement.rhs));
    if (dropped.getConstant())
      std::swap(kept, dropped);
    if (kept != dropped && !dropped.getConstant())
      aliases[dropped] = kept;
  }
  for (IndexList &shape : llvm::make_second_range(extents))
    llvm::transform(shape, shape.begin(), follow);
}

bool KernelModel::isStoredLocal(FuseArg arg) const {
  auto output = dyn_cast<OutputAttr>(arg);
  return output && output.getPosition() + memory.storedLocals >=
                       getKernel().getOutputs().size();
}

const RowGroup *KernelModel::getRowGroup(BlockOp block) const {
  for (const RowGroup &group : rowGroups)
    if (group.blocks.contains(block))
      return &group;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Shapes and addresses
//===----------------------------------------------------------------------===//

IndexExpr KernelModel::getUniform(FuseArg arg) const {
  if (auto size = dyn_cast<ScalarShapeAttr>(arg))
    return getUniform(getKernel().getSizes()[size.getPosition()]);
  auto scalar = dyn_cast<ScalarAttr>(arg);
  return scalar ? indexScalars[scalar.getPosition()] : IndexExpr();
}

static std::optional<unsigned> getBufferPosition(KernelOp kernel,
                                                 Attribute arg) {
  if (auto input = dyn_cast<InputAttr>(arg))
    return input.getPosition();
  if (auto output = dyn_cast<OutputAttr>(arg))
    return kernel.getInputs().size() + output.getPosition();
  return std::nullopt;
}

const KernelModel::Buffer &KernelModel::getBuffer(FuseArg arg) const {
  return buffers[*getBufferPosition(kernel, arg)];
}

IndexList KernelModel::getShape(Attribute source) {
  if (std::optional<unsigned> position = getBufferPosition(kernel, source))
    return buffers[*position].shape;
  return TypeSwitch<Attribute, IndexList>(source)
      .Case([&](ArrayAttr sizes) {
        return llvm::map_to_vector<4>(sizes, [&](Attribute size) {
          auto constant = dyn_cast<IntegerAttr>(size);
          return constant ? algebra.constant(constant.getValue().getSExtValue())
                          : getUniform(cast<FuseArg>(size));
        });
      })
      .Case([&](ReshapedAttr view) { return getShape(view.getShape()); })
      .Case([&](SwapDimsAttr view) {
        IndexList shape = getShape(view.getSource());
        std::swap(shape[view.getFirst()], shape[view.getSecond()]);
        return shape;
      })
      .Case([&](QuantizedAttr quantized) {
        IndexList shape = getShape(quantized.getData());
        IndexExpr &packed = shape[quantized.getPackedDim()];
        packed = packed * (32 / quantized.getBits());
        return shape;
      })
      .Case([&](LocalAttr local) {
        Operation *writer = getWriter(local);
        IndexList shape =
            getExtents(isa<WriteOp>(writer) ? writer->getParentOp() : writer);
        if (isa<MatmulOp>(writer))
          shape.pop_back();
        if (auto reduce = dyn_cast<ReduceOp>(writer))
          for (int64_t dim : reduce.getDims())
            shape[dim] = algebra.constant(1);
        return shape;
      })
      .Default(IndexList());
}

IndexList KernelModel::broadcast(Attribute arg, ArrayRef<IndexExpr> point) {
  IndexList shape = getShape(arg);
  IndexList coordinates(point.take_back(shape.size()));
  for (auto [coordinate, size] : llvm::zip(coordinates, shape))
    if (size.is(1))
      coordinate = algebra.constant(0);
  return coordinates;
}

std::optional<KernelModel::Address>
KernelModel::getAddress(FuseArg arg, ArrayRef<IndexExpr> coordinates) {
  if (auto view = dyn_cast<SwapDimsAttr>(arg)) {
    IndexList swapped(coordinates);
    std::swap(swapped[view.getFirst()], swapped[view.getSecond()]);
    return getAddress(view.getSource(), swapped);
  }
  if (auto view = dyn_cast<ReshapedAttr>(arg))
    return getAddress(
        view.getSource(),
        algebra.delinearize(algebra.linearize(coordinates, getShape(view)),
                            getShape(view.getSource())));
  std::optional<unsigned> position = getBufferPosition(kernel, arg);
  if (!position)
    return std::nullopt;
  IndexExpr offset = algebra.constant(0);
  for (auto [coordinate, stride] :
       llvm::zip_equal(coordinates, buffers[*position].strides))
    offset = offset + coordinate * stride;
  return Address{*position, offset};
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

const SizeSource *KernelModel::getSource(const IndexAtom *symbol) const {
  auto found = sources.find(symbol);
  return found == sources.end() ? nullptr : &found->second;
}

IndexExpr KernelModel::getQuotient(const IndexAtom *size, int64_t factor) {
  IndexExpr &quotient = quotients[{size, factor}];
  if (!quotient) {
    SizeSource source = sources.at(size);
    source.factor *= factor;
    quotient = addSymbol(source);
  }
  return quotient;
}

std::string KernelModel::describe(IndexExpr expr) const {
  auto describeWhole = [&](const SizeSource &source) -> std::string {
    unsigned inputs = getKernel().getInputs().size();
    std::string buffer =
        source.position < inputs
            ? llvm::formatv("input{0}", source.position).str()
            : llvm::formatv("output{0}", source.position - inputs).str();
    switch (source.kind) {
    case SizeSource::Kind::Size:
      return llvm::formatv("size{0}", source.position);
    case SizeSource::Kind::Scalar:
      return llvm::formatv("scalar{0}", source.position);
    case SizeSource::Kind::Dim:
      return llvm::formatv("{0}.shape[{1}]", buffer, source.dim);
    case SizeSource::Kind::Stride:
      return llvm::formatv("{0}.stride[{1}]", buffer, source.dim);
    case SizeSource::Kind::Offset:
      return buffer + ".offset";
    }
    llvm_unreachable("all kinds are covered");
  };
  // A quotient cancels against the factor that a walk has put beside it.
  IndexExpr whole = expr.getAlgebra().constant(0);
  for (IndexTerm term : expr.getTerms()) {
    for (const IndexAtom *&atom : term.atoms)
      for (auto [key, quotient] : quotients)
        if (quotient.getAtom() == atom && term.coefficient % key.second == 0) {
          term.coefficient /= key.second;
          atom = key.first;
        }
    llvm::sort(term.atoms, [](auto *a, auto *b) { return a->id < b->id; });
    whole = whole + expr.getAlgebra().sum({term});
  }
  return whole.str([&](const IndexAtom *symbol) {
    const SizeSource &source = sources.at(symbol);
    return source.factor == 1
               ? describeWhole(source)
               : llvm::formatv("({0} / {1})", describeWhole(source),
                               source.factor)
                     .str();
  });
}
