add_fuse_library(FusePipelines
  Bounds.cpp
  BytecodeNesting.cpp
  CHeader.cpp
  CInterface.cpp
  Compile.cpp
  ConstantPool.cpp
  HostArithmetic.cpp
  HostToLLVM.cpp
  Nesting.cpp
  PendingFile.cpp
  Pipelines.cpp
  Registration.cpp
  Report.cpp
  Source.cpp
  TrialRead.cpp

  LINK
  FuseArithmetic
  FuseDialect
  FuseFusion
  FuseSchedule
  FuseToGPU
  FuseLayoutTransforms
  FuseHost
  FuseTarget
)

add_library(FuseMLIRPlugin MODULE Plugin.cpp)
target_link_libraries(FuseMLIRPlugin PRIVATE FuseMLIR)
target_compile_definitions(FuseMLIRPlugin PRIVATE
                           "FUSE_VERSION=\"${PROJECT_VERSION}\"")
