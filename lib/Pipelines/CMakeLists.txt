add_fuse_library(FusePipelines
  CHeader.cpp
  CInterface.cpp
  Compile.cpp
  ConstantPool.cpp
  HostToLLVM.cpp
  Pipelines.cpp
  Registration.cpp
  Report.cpp
  Source.cpp

  LINK
  FuseDialect
  FuseToGPU
  FuseLayoutTransforms
  FuseHost
  FuseTarget
)
