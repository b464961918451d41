add_library(FuseMLIRCAPI SHARED
  Attributes.cpp
  Compile.cpp
  Dialect.cpp
  Layout.cpp
  Passes.cpp)
# libMLIR.so lacks upstream's C API, so this library brings the core of it. The
# archive's target would bring a second copy of MLIR too.
target_link_libraries(FuseMLIRCAPI PRIVATE FuseMLIR FuseUpstream
                      "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:MLIRCAPIIR>>")
target_link_options(FuseMLIRCAPI PRIVATE LINKER:--no-undefined)
target_precompile_headers(FuseMLIRCAPI REUSE_FROM FuseUpstream)
target_include_directories(FuseMLIRCAPI SYSTEM INTERFACE
                           "$<BUILD_INTERFACE:${MLIR_INCLUDE_DIRS}>")
target_include_directories(FuseMLIRCAPI INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  $<INSTALL_INTERFACE:include>)
# The precompiled header was made without CMake's mark of a shared library.
set_target_properties(FuseMLIRCAPI PROPERTIES DEFINE_SYMBOL "")
