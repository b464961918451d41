//===- FuseDialect.td - The dialect and its base classes ---*- tablegen -*-===//

#ifndef FUSE_DIALECT_FUSEDIALECT_TD
#define FUSE_DIALECT_FUSEDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Fuse_Dialect : Dialect {
  let name = "fuse";
  let cppNamespace = "::mlir::fuse";
  let summary = "Fused NVIDIA kernels, at block level and at tile level";
  let description = [{
    At **block level** a `fuse.kernel` says what is computed: a list of
    elementwise blocks, reductions and matmuls over positional arguments.

    At **tile level** a `fuse.tile_kernel` says what one thread block does to
    whole tiles, whose types carry their register layouts.

    Host code starts either kind with `fuse.launch`.
  }];

  let extraClassDeclaration = [{
    /// Written into bytecode. Raise it with any change that an older reader
    /// would misread, and upgrade older files in Bytecode.cpp.
    static constexpr uint64_t bytecodeVersion = 3;

    /// The version of the file that is being read.
    static uint64_t getFileVersion(DialectBytecodeReader &reader);

    Attribute parseAttribute(DialectAsmParser &parser,
                             Type type) const override;
    void printAttribute(Attribute attr,
                        DialectAsmPrinter &printer) const override;
    Type parseType(DialectAsmParser &parser) const override;
    void printType(Type type, DialectAsmPrinter &printer) const override;

  private:
    void registerAttributes();
    void registerKernelOps();
    void registerBlockOps();
    void registerTileOps();
    void registerBytecodeInterface();
  }];
}

class Fuse_Op<string mnemonic, list<Trait> traits = []>
    : Op<Fuse_Dialect, mnemonic, traits>;

class Fuse_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Fuse_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

// A property that bytecode has from `version` on. Older files get its default.
class Fuse_PropSince<int version, Property base, string default>
    : DefaultValuedProp<base, default> {
  let readFromMlirBytecode =
      "if (FuseDialect::getFileVersion($_reader) >= " # version # ") {" #
      base.readFromMlirBytecode # "}";
}

#endif // FUSE_DIALECT_FUSEDIALECT_TD
