//===- BytecodeFuzzer.cpp - Reads arbitrary bytes as bytecode -------------===//
//
// Damage reaches the dialect as a version, as properties and as ops that only
// a verifier can refuse. What is accepted must print.
//
//===----------------------------------------------------------------------===//

#include "QuietContext.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Block block;
  if (succeeded(readBytecodeFile({{data, size}, "input"}, &block,
                                 &test::getQuietContext())))
    for (Operation &op : block)
      op.print(llvm::nulls());
  return 0;
}
