//===- Library.h - The parts of a compiled library --------------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_LIBRARY_H
#define FUSE_LIB_PIPELINES_LIBRARY_H

#include "fuse-mlir/Conversion/Host/EntryPoint.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir::fuse {

/// What the library offers to C.
struct LibraryInterface {
  struct Function {
    EntryPoint entry;
    std::string coreFunction;
    /// Starts the names of its three C functions: "model_main".
    std::string prefix;
  };

  std::string chip;
  /// Starts every exported name but `fuse_library`: "model".
  std::string prefix;
  SmallVector<Function, 1> functions;
};

/// The weights. They go from their attributes straight into an object file of
/// their own, because LLVM would copy them several times.
class ConstantPool {
public:
  struct Constant {
    /// Of the global that stood for it.
    std::string name;
    ElementsAttr value;
    int64_t offset;
    int64_t bytes;
  };

  /// Where the pool starts.
  static constexpr llvm::StringLiteral symbol = "fuse.constants";

  /// Takes the values of the module's `memref.global`s, and leaves
  /// declarations.
  static FailureOr<ConstantPool> take(ModuleOp module);

  ArrayRef<Constant> getConstants() const { return constants; }

  /// Writes an ELF object for the same machine as the object `model`.
  void writeObject(raw_ostream &file, StringRef model) const;

private:
  SmallVector<Constant> constants;
  int64_t totalBytes = 0;
};

/// Rewrites the scalar ops that upstream lowers wrongly for a CPU, or not at
/// all.
void expandHostArithmetic(ModuleOp module);

/// Adds what LLVM calls to round to bf16, which libgcc has only since GCC 13.
void defineBFloatConversions(llvm::Module &module);

/// Lowers what `--fuse-to-cubin` leaves. Returns null after an error.
std::unique_ptr<llvm::Module> translateHostCode(ModuleOp module,
                                                llvm::LLVMContext &context);

/// Adds the FuseLibrary of Abi.h and the C functions, and hides all else.
void addCInterface(llvm::Module &module, const LibraryInterface &library,
                   const ConstantPool &pool);

/// Declares those C functions.
void printCHeader(raw_ostream &out, const LibraryInterface &library);

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_LIBRARY_H
