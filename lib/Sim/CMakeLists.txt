# The simulator: the CUDA driver API over a PTX interpreter. It shares no code
# with the compiler. docs/simulator.md describes the folders.

add_library(FuseSimInterpreter OBJECT
  Check/AccessHistory.cpp
  Check/GridLedger.cpp
  Check/ThreadOrder.cpp
  Decode/Decoder.cpp
  Decode/DecoderOperands.cpp
  Decode/Symbols.cpp
  Instructions/AsyncCopy.cpp
  Instructions/Atomic.cpp
  Instructions/Barrier.cpp
  Instructions/Bits.cpp
  Instructions/BulkCopy.cpp
  Instructions/Call.cpp
  Instructions/Comparison.cpp
  Instructions/Control.cpp
  Instructions/Conversion.cpp
  Instructions/Float.cpp
  Instructions/Half.cpp
  Instructions/InstructionSet.cpp
  Instructions/Integer.cpp
  Instructions/LoadStore.cpp
  Instructions/MBarrier.cpp
  Instructions/MatrixShape.cpp
  Instructions/Mma.cpp
  Instructions/Modifiers.cpp
  Instructions/Move.cpp
  Instructions/SystemCalls.cpp
  Instructions/WarpWide.cpp
  Instructions/Warpgroup.cpp
  Load/Convergence.cpp
  Load/KernelBuilder.cpp
  Load/Module.cpp
  Machine/Block.cpp
  Machine/BlockQueue.cpp
  Machine/BulkCopy.cpp
  Machine/CopyGroups.cpp
  Machine/Launch.cpp
  Machine/MBarriers.cpp
  Machine/NamedBarriers.cpp
  Machine/Paths.cpp
  Machine/Progress.cpp
  Machine/RaceChecker.cpp
  Machine/RegisterChecker.cpp
  Machine/TensorBox.cpp
  Machine/Traffic.cpp
  Machine/Warp.cpp
  Machine/WarpAccess.cpp
  Machine/Warpgroup.cpp
  Memory/DeviceMemory.cpp
  Numerics/Approximate.cpp
  Numerics/FloatFormat.cpp
  Numerics/MatrixTile.cpp
  Numerics/Reduction.cpp
  Program/Kernel.cpp
  Program/RegisterLayout.cpp
  Program/Registers.cpp
  Program/SpecialRegisters.cpp
  Ptx/FunctionParser.cpp
  Ptx/Lexer.cpp
  Ptx/OperandParser.cpp
  Ptx/Parser.cpp
  Ptx/Type.cpp
  Ptx/VariableParser.cpp
  Support/Chip.cpp
  Support/Options.cpp
  Support/Text.cpp
)
target_include_directories(FuseSimInterpreter PUBLIC .)
# PTX integers wrap, and a GPU never fuses two instructions' roundings or sets
# errno.
target_compile_options(FuseSimInterpreter PRIVATE -fwrapv -ffp-contract=off
                                                  -fno-math-errno)
set_target_properties(FuseSimInterpreter PROPERTIES CXX_VISIBILITY_PRESET hidden)
find_package(Threads REQUIRED)
target_link_libraries(FuseSimInterpreter PUBLIC FuseCudaHeaders Threads::Threads)

add_library(fuse_sim SHARED
  Driver/Context.cpp
  Driver/ContextApi.cpp
  Driver/DeviceApi.cpp
  Driver/ErrorApi.cpp
  Driver/LaunchApi.cpp
  Driver/MemoryApi.cpp
  Driver/ModuleApi.cpp
  Driver/PointerApi.cpp
  Driver/StreamApi.cpp
  Driver/TensorMapApi.cpp
)
target_link_libraries(fuse_sim PRIVATE FuseSimInterpreter ${CMAKE_DL_LIBS}
                               PUBLIC FuseCudaHeaders)
# -Bsymbolic keeps calls between entry points away from a libcuda in the process.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/Driver/Exports.map")
target_link_options(fuse_sim PRIVATE "LINKER:--version-script=${exports}"
                    LINKER:-Bsymbolic LINKER:--no-undefined)
set_target_properties(fuse_sim PROPERTIES LINK_DEPENDS "${exports}")
