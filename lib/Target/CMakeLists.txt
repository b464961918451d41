add_fuse_library(FuseTarget
  Chip.cpp
  CodeGen.cpp
  EmitBinaries.cpp
  PredicatedLoads.cpp
  Ptxas.cpp
  SignedZeros.cpp
  Subprocess.cpp
  Toolkit.cpp
  Unpacking.cpp
)
# A wheel's toolkit lay in a temporary folder, which anybody could fill again.
if(NOT SKBUILD)
  set_property(SOURCE Toolkit.cpp PROPERTY COMPILE_DEFINITIONS
               "FUSE_CUDA_HOME=\"${FUSE_CUDA_HOME}\"")
endif()
target_include_directories(FuseTarget SYSTEM
                           PUBLIC "${FUSE_DLPACK_INCLUDE_DIR}")
