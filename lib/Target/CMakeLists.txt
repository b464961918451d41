add_fuse_library(FuseTarget
  Chip.cpp
  CodeGen.cpp
  EmitBinaries.cpp
  Ptxas.cpp
  Subprocess.cpp
  Toolkit.cpp
)
set_property(SOURCE Toolkit.cpp
             PROPERTY COMPILE_DEFINITIONS "FUSE_CUDA_HOME=\"${FUSE_CUDA_HOME}\"")
target_include_directories(FuseTarget SYSTEM
                           PUBLIC "${FUSE_DLPACK_INCLUDE_DIR}")
