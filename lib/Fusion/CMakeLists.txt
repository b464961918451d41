add_fuse_library(FuseFusion
  Accumulation.cpp
  Combiner.cpp
  ElementBodies.cpp
  ElementBuilder.cpp
  ElementViews.cpp
  FormKernels.cpp
  Grouping.cpp
  KernelBuilder.cpp
  Normalize.cpp
  RefLayout.cpp
  Sizes.cpp
  TensorGraph.cpp
  TensorOps.cpp

  LINK
  FuseKernelAnalysis
)
