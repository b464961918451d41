find_package(Threads REQUIRED)
find_path(FUSE_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# Shared with fuse-run, which blames a wrong type on the file that it came from.
add_library(FuseSignature STATIC Signature.cpp)
target_include_directories(FuseSignature SYSTEM
                           PUBLIC "${FUSE_DLPACK_INCLUDE_DIR}")

add_library(FuseContainer STATIC Container.cpp)
target_include_directories(FuseContainer INTERFACE .)
target_link_libraries(FuseContainer PUBLIC FuseSignature)

add_library(FuseRuntime SHARED
  Call.cpp
  Context.cpp
  Device.cpp
  Driver.cpp
  EntryPoints.cpp
  Mgpu.cpp
  Module.cpp
  Status.cpp
  TensorMap.cpp)
target_include_directories(FuseRuntime SYSTEM PUBLIC
                           "$<BUILD_INTERFACE:${FUSE_DLPACK_INCLUDE_DIR}>")
target_link_libraries(FuseRuntime PRIVATE FuseContainer FuseCudaHeaders
                                          Threads::Threads ${CMAKE_DL_LIBS})
# What is loaded in each context has to outlive every library that uses it.
target_link_options(FuseRuntime PRIVATE "LINKER:-z,nodelete")

set_target_properties(FuseRuntime PROPERTIES OUTPUT_NAME fuse_runtime)
set_target_properties(FuseRuntime FuseContainer FuseSignature PROPERTIES
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
