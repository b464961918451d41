//===- CastRoute.cpp - Choosing between registers, shuffles and memory ----===//

#include "Atoms.h"

using namespace llvm;
using namespace mlir::fuse;

StringRef mlir::fuse::describeRoute(CastRoute route) {
  switch (route) {
  case CastRoute::Nothing:
    return "with no instructions";
  case CastRoute::Registers:
    return "within each thread's registers";
  case CastRoute::Shuffles:
    return "by shuffles";
  case CastRoute::SharedMemory:
    return "through shared memory";
  }
  llvm_unreachable("unknown route");
}

CastEstimate mlir::fuse::estimateCast(const Layout &from, const Layout &to,
                                      int64_t elementBits) {
  if (from == to)
    return {CastRoute::Nothing, 0};
  std::optional<CastEstimate> exchange =
      estimateExchange(from, to, elementBits);
  if (exchange && exchange->route == CastRoute::Registers)
    return *exchange;
  Cost shared = estimateThroughShared(from, to, elementBits);
  if (exchange && exchange->cost <= shared)
    return *exchange;
  return {CastRoute::SharedMemory, shared};
}
