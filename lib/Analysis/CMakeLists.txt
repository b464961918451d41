add_subdirectory(Layouts)
add_fuse_library(FuseChannelAnalysis Channels.cpp)
add_fuse_library(FuseWindowAnalysis WindowAlignment.cpp LINK FuseDialect)

add_fuse_library(FuseKernelAnalysis
  AccessChecks.cpp
  Contraction.cpp
  IndexExpr.cpp
  IndexIR.cpp
  KernelModel.cpp
  KernelOrders.cpp
  Softmax.cpp
  Trace.cpp
  TraceAccesses.cpp
  TraceAxes.cpp
  TraceCost.cpp
  TraceIndices.cpp
  TracePressure.cpp
  TraceReductions.cpp
  TraceStrips.cpp
  TraceUpdates.cpp
  Tracer.cpp
  Walk.cpp

  LINK
  FuseDialect
)
