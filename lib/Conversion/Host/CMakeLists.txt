add_fuse_library(FuseHost
  BufferPlan.cpp
  Bufferize.cpp
  Buffers.cpp
  CoreFunction.cpp
  CreateEntryPoints.cpp
  DeviceAssertions.cpp
  Donation.cpp
  EntryPoint.cpp
  HostAssertions.cpp
  HostFunctions.cpp
  LaunchBufferization.cpp
  ShapeFunction.cpp
  Wrapper.cpp

  LINK
  FuseDialect
)
