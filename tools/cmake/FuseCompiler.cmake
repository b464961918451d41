# Finds MLIR and defines how the compiler's libraries are built.

if(NOT MLIR_DIR AND NOT DEFINED ENV{MLIR_DIR})
  find_program(FUSE_LLVM_CONFIG llvm-config-22)
  if(FUSE_LLVM_CONFIG)
    execute_process(COMMAND "${FUSE_LLVM_CONFIG}" --cmakedir
                    OUTPUT_VARIABLE llvm_cmake_dir
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
endif()
find_package(MLIR REQUIRED CONFIG HINTS "${llvm_cmake_dir}/../mlir")
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "fuse needs MLIR 22, but ${MLIR_DIR} is "
                      "${LLVM_PACKAGE_VERSION}")
endif()

list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(FUSE_COMPILER_OPT "" CACHE STRING
    "Optimisation flag for the compiler alone, such as -O0 for quick rebuilds")

add_custom_target(FuseGenerated)

# Runs mlir-tblgen on `source`, once for each pair of output and flags.
function(add_fuse_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags})
  endwhile()
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}/include/fuse-mlir"
       "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  string(MAKE_C_IDENTIFIER "Fuse_${name}" name)
  add_custom_target(${name} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(FuseGenerated ${name})
endfunction()

# Makes Passes.h.inc, with `register<group>Passes`, from this folder's Passes.td.
function(add_fuse_passes group)
  add_fuse_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name ${group}")
endfunction()

# Upstream's headers are nearly all of a file's compile time, so every target
# shares one precompiled header. Only the shared libMLIR and libLLVM are linked:
# naming a component would put a second, static copy beside them.
add_library(FuseUpstream STATIC "${PROJECT_SOURCE_DIR}/tools/cmake/Empty.cpp")
target_include_directories(FuseUpstream SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS}
                                                      ${LLVM_INCLUDE_DIRS})
target_compile_options(FuseUpstream PUBLIC ${FUSE_COMPILER_OPT})
target_link_libraries(FuseUpstream PUBLIC MLIR LLVM)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # ccache can reuse a precompiled header only if it holds no time stamp.
  target_compile_options(FuseUpstream PUBLIC
                         "SHELL:-Xclang -fno-pch-timestamp")
endif()
target_precompile_headers(FuseUpstream PRIVATE
  <llvm/ADT/MapVector.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Two things would tie ccache's entries to one checkout: the absolute path of
  # a redundant -include, and the paths inside the precompiled header. Drop the
  # first, and have ccache hash a description in place of the second.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  get_target_property(headers FuseUpstream PRECOMPILE_HEADERS)
  file(TIMESTAMP "${MLIR_DIR}/MLIRConfig.cmake" mlir_stamp UTC)
  file(CONFIGURE OUTPUT CMakeFiles/FuseUpstream.dir/cmake_pch.hxx.pch.sum
       CONTENT "${LLVM_PACKAGE_VERSION} ${mlir_stamp} ${headers}")
endif()

function(fuse_use_upstream target)
  target_link_libraries(${target} PUBLIC FuseUpstream)
  target_precompile_headers(${target} REUSE_FROM FuseUpstream)
  add_dependencies(${target} FuseGenerated)
endfunction()

# add_fuse_library(name sources... [LINK libraries...])
function(add_fuse_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  fuse_use_upstream(${name})
endfunction()

# add_fuse_tool(name sources... [LINK libraries...])
function(add_fuse_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  # The precompiled header is -fPIC; CMake would make this target -fPIE.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  fuse_use_upstream(${name})
endfunction()
