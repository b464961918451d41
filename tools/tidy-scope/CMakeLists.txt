# Only `tools/dev lint` builds this. It needs the headers of clang-tidy's own
# LLVM, whichever MLIR the compiler uses, and finds its symbols in clang-tidy.
if(NOT PROJECT_IS_TOP_LEVEL OR NOT FUSE_CLANG)
  return()
endif()
file(REAL_PATH "${FUSE_CLANG}" clang)
get_filename_component(clang_headers "${clang}/../../include" ABSOLUTE)

add_library(FuseTidyScope MODULE EXCLUDE_FROM_ALL TidyScope.cpp)
target_include_directories(FuseTidyScope SYSTEM PRIVATE "${clang_headers}")
target_compile_options(FuseTidyScope PRIVATE -O0)
