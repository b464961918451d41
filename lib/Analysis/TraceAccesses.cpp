//===- TraceAccesses.cpp - Tracing reads and writes -----------------------===//
//
// A read of a local evaluates its writer. A read or write of a buffer becomes
// an access, which notes the runs that its lanes form and their alignment.
//
//===----------------------------------------------------------------------===//

#include "Tracer.h"

#include "fuse-mlir/Analysis/AccessChecks.h"
#include "fuse-mlir/Analysis/IndexIR.h"

using namespace mlir;
using namespace mlir::fuse;

IndexList Tracer::getCoordinates(FuseArg arg, std::optional<AffineMap> map,
                                 ValueRange symbols, Frame &frame) {
  if (!map)
    return model.broadcast(arg, frame.point);
  IndexList operands = frame.point;
  for (Value symbol : symbols)
    operands.push_back(getExpr(symbol, frame));
  return applyMap(algebra, *map, operands);
}

void Tracer::traceRead(ReadOp read, Frame &frame) {
  FuseArg source = read.getSource();
  if (IndexExpr uniform = model.getUniform(source)) {
    frame.exprs[read] = trace.assume(uniform);
    return;
  }
  auto write = dyn_cast_if_present<WriteOp>(model.getWriter(source));
  if (write && write->getParentOp()->isAncestor(read)) {
    frame.nodes[read] = getNode(write.getValue(), frame);
    return;
  }

  // A local exists at all points of a block that reads it without a map. Under
  // a branch's mask, a row's reduction would run again for each element.
  TraceNode *condition = !read.getMap() && model.getWriter(source)
                             ? frame.entered
                             : frame.condition;
  if (waitsForAssertions(read))
    condition = trace.both(condition, frame.asserted);
  IndexList coordinates =
      getCoordinates(source, read.getMap(), read.getSymbols(), frame);
  frame.nodes[read] = getElement(source, coordinates,
                                 checkBounds(read, coordinates, condition));
}

TraceNode *Tracer::checkBounds(Operation *access, const IndexList &coordinates,
                               TraceNode *condition) {
  const DeviceCheck *check = model.getChecks().getDeviceCheck(access);
  if (!check)
    return condition;
  IndexList shape = model.getShape(getAccessedArg(access));
  TraceNode *inside = nullptr;
  for (unsigned dim : check->dims) {
    IndexExpr coordinate = trace.assume(coordinates[dim]);
    IntegerType type = trace.hasData(coordinate)
                           ? IntegerType::get(access->getContext(), 64)
                           : trace.getIndexType();
    inside = trace.both(
        inside,
        trace.compare(
            arith::CmpIPredicate::ult, trace.lower(coordinate, type),
            trace.convert(trace.lower(trace.assume(shape[dim])), type)));
  }
  cf::AssertOp assertion = check->assertion;
  addEffect(trace.add(traced::Guarded{assertion, {assertion.getArg()}}, {},
                      inside, trace.getMask(inside->variables, condition)));
  return trace.both(condition, inside);
}

void Tracer::addEffect(TraceNode *effect) {
  if (!llvm::is_contained(trace.effects, effect))
    trace.effects.push_back(effect);
}

TraceNode *Tracer::getBroadcastElement(FuseArg arg, const IndexList &point,
                                       TraceNode *condition) {
  return getElement(arg, model.broadcast(arg, point), condition);
}

TraceNode *Tracer::getElement(FuseArg arg, const IndexList &coordinates,
                              TraceNode *condition) {
  KernelOp kernel = model.getKernel();
  if (IndexExpr uniform = model.getUniform(arg))
    return trace.convert(trace.lower(trace.assume(uniform)),
                         IndexType::get(kernel.getContext()));
  if (auto literal = dyn_cast<LiteralAttr>(arg))
    return trace.constant(literal.getValue());
  if (auto scalar = dyn_cast<ScalarAttr>(arg))
    return trace.add(traced::Scalar{scalar.getPosition()},
                     kernel.getScalarTypes()[scalar.getPosition()], {});

  Operation *writer = model.getWriter(arg);
  if (!writer)
    return access(arg, coordinates, condition);
  if (auto write = dyn_cast<WriteOp>(writer)) {
    if (frames.size() > KernelModel::maxEvaluations)
      model.markTooLarge();
    if (model.isTooLarge())
      return trace.constant(
          Builder(write).getZeroAttr(write.getValue().getType()));
    return getNode(write.getValue(),
                   traceBlock(write.getParentOp(), coordinates, condition));
  }
  Nodes results = traceReduction(writer, coordinates, condition);
  auto reduce = dyn_cast<ReduceOp>(writer);
  return reduce ? results[llvm::find(reduce.getDests(), arg) -
                          reduce.getDests().begin()]
                : results.front();
}

TraceNode *Tracer::access(FuseArg arg, const IndexList &coordinates,
                          TraceNode *condition, TraceNode *stored) {
  KernelModel::Address address = *model.getAddress(arg, coordinates);
  return access(address.buffer, model.getBuffers()[address.buffer].element,
                trace.assume(address.offset), condition, stored);
}

TraceNode *Tracer::access(unsigned buffer, Type element, IndexExpr address,
                          TraceNode *condition, TraceNode *stored) {
  VariableSet variables = trace.getVariables(address);
  if (stored)
    variables |= stored->variables;
  TraceNode *mask = trace.getMask(variables, condition);

  traced::Access access{buffer, element, address, nullptr, 1};
  IndexExpr start = address;
  for (const TraceAxis &axis : trace.getAxes()) {
    bool mayRepeat = !stored && mask && !mask->variables.hasLane(axis);
    for (int64_t repeat = 1;
         repeat < axis.width && !access.run && (repeat == 1 || mayRepeat);
         repeat *= 2) {
      IndexExpr first = address - axis.lane.floorDiv(repeat);
      if (trace.getVariables(first).hasLane(axis))
        continue;
      access = {buffer, element, address, &axis, axis.width / repeat, repeat};
      start = first;
    }
  }
  IndexExpr fromBase = start;
  if (buffer < model.getBuffers().size())
    fromBase = start + trace.assume(model.getBuffers()[buffer].offset);
  while (!fromBase.isMultipleOf(access.alignment))
    access.alignment /= 2;

  Nodes operands = {trace.lower(start)};
  if (stored)
    operands.push_back(stored);
  return trace.add(access, stored ? TypeRange() : TypeRange(element), operands,
                   mask);
}
